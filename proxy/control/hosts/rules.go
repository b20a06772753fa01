package hosts

import (
	"context"
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// rules are an account's HOST clause, as system.users shows it. ANY is the subnet ::/0,
// LOCAL is the name localhost, and NONE is no rule at all.
type rules struct{ Subnets, Names, Regexps, Likes []string }

type matcher func(ctx context.Context, rule string, client netip.Addr, n *names) (bool, error)

// admit tries first what needs no DNS. Like the server, it skips a rule that cannot be applied.
func (r rules) admit(ctx context.Context, client netip.Addr, n *names) (admitted bool, trouble error) {
	for _, kind := range []struct {
		rules   []string
		matches matcher
	}{{r.Subnets, matchesSubnet}, {r.Likes, matchesLike}, {r.Names, matchesName}, {r.Regexps, matchesRegexp}} {
		for _, rule := range kind.rules {
			matches, err := kind.matches(ctx, rule, client, n)
			if matches {
				return true, nil
			}
			trouble = errors.Join(trouble, err)
		}
	}
	return false, trouble
}

func matchesSubnet(_ context.Context, rule string, client netip.Addr, _ *names) (bool, error) {
	s, err := parseSubnet(rule)
	return err == nil && s.contains(client), err
}

func matchesName(ctx context.Context, name string, client netip.Addr, n *names) (bool, error) {
	if strings.EqualFold(name, "localhost") { // which is the server's machine, not ours
		name = n.server
	}
	addrs, err := n.addressesOf(ctx, name)
	return slices.Contains(addrs, client), err
}

func matchesRegexp(ctx context.Context, rule string, client netip.Addr, n *names) (bool, error) {
	pattern, err := regexp.Compile(rule)
	if err != nil {
		return false, err
	}
	hosts, err := n.namesOf(ctx, client)
	return slices.ContainsFunc(hosts, pattern.MatchString), err
}

var (
	startsAsIPv4 = regexp.MustCompile(`^\d+\.`)
	startsAsIPv6 = regexp.MustCompile(`^([[:xdigit:]]{4}:|::)`)
	likePart     = regexp.MustCompile(`(?s)\\[%_\\]|.`)
)

// matchesLike takes a pattern for addresses or for names, by how it starts.
func matchesLike(ctx context.Context, rule string, client netip.Addr, n *names) (bool, error) {
	hasWildcard := strings.ContainsAny(rule, "%_")
	var lowest, highest *strings.Replacer
	switch {
	case startsAsIPv4.MatchString(rule):
		lowest, highest = strings.NewReplacer("%", "0"), strings.NewReplacer("%", "255")
	case startsAsIPv6.MatchString(rule):
		lowest, highest = strings.NewReplacer("%", "0000", "_", "0"), strings.NewReplacer("%", "ffff", "_", "f")
	case hasWildcard:
		return matchesRegexp(ctx, likeToRegexp(rule), client, n)
	default:
		return matchesName(ctx, rule, client, n)
	}
	if !hasWildcard {
		return matchesSubnet(ctx, rule, client, n)
	}
	s, err := subnetBetween(lowest.Replace(rule), highest.Replace(rule))
	return err == nil && s.contains(client), err
}

func likeToRegexp(pattern string) string {
	return "^" + likePart.ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part == "%":
			return ".*"
		case part == "_":
			return "."
		case len(part) == 2 && part[0] == '\\':
			part = part[1:]
		}
		return regexp.QuoteMeta(part)
	}) + "$"
}
