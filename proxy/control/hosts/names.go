package hosts

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// Resolver is the part of a net.Resolver that rules with names need.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupAddr(ctx context.Context, addr string) ([]string, error)
}

// names asks DNS each question once. It lasts as long as the accounts that it serves.
type names struct {
	resolver Resolver
	server   string // the upstream's host

	forward, reverse sync.Map
}

// lookUp shares one answer between all who ask, so it does not end with the first one's context.
func lookUp[T any](ctx context.Context, answers *sync.Map, question string, ask func(context.Context) ([]T, error)) ([]T, error) {
	answer, _ := answers.LoadOrStore(question, sync.OnceValues(func() ([]T, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
		defer cancel()
		return ask(ctx)
	}))
	return answer.(func() ([]T, error))()
}

func (n *names) addressesOf(ctx context.Context, host string) ([]netip.Addr, error) {
	return lookUp(ctx, &n.forward, host, func(ctx context.Context) ([]netip.Addr, error) {
		found, err := n.resolver.LookupNetIP(ctx, "ip", host)
		addrs := make([]netip.Addr, len(found))
		for i, addr := range found {
			addrs[i] = plain(addr)
		}
		return addrs, err
	})
}

// namesOf gives none unless each leads back to the address, whose owner can claim any name.
func (n *names) namesOf(ctx context.Context, addr netip.Addr) ([]string, error) {
	return lookUp(ctx, &n.reverse, addr.String(), func(ctx context.Context) (hosts []string, err error) {
		found, err := n.resolver.LookupAddr(ctx, addr.String())
		if err != nil {
			return nil, err
		}
		for _, host := range found {
			addrs, err := n.addressesOf(ctx, host)
			if err != nil {
				return nil, err
			}
			if !slices.Contains(addrs, addr) {
				return nil, fmt.Errorf("the name %s does not lead back to %s", host, addr)
			}
			hosts = append(hosts, strings.TrimSuffix(host, "."))
		}
		return hosts, nil
	})
}
