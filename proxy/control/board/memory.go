package board

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"sync"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/upstream"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/control/systables"
)

// Memory has the rights of the users who have logged in since a grant or a view last changed.
type Memory struct {
	mu    sync.Mutex
	users map[string]*rights
}

// rights are the server's answers about one user. They hold as long as their basis does.
type rights struct {
	basis uint64
	systables.Sight
	readsBuiltIn bool     // and there is such a view
	buttons      sync.Map // a view's name gives its refusals
}

func ask(ctx context.Context, r *request.Request, basis uint64, stock systables.Stock, builtIn []chsql.Name) (known *rights, err error) {
	known = &rights{basis: basis}
	if known.Sight, err = systables.See(ctx, r, slices.Concat(stock.Names(), builtIn)); err == nil && len(builtIn) > 0 {
		known.readsBuiltIn, err = systables.MayReadBuiltIn(ctx, r)
	}
	return known, err
}

func (m *Memory) recall(user string) *rights {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.users[user]
}

func (m *Memory) keep(user string, known *rights) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.users == nil {
		m.users = map[string]*rights{}
	}
	maps.DeleteFunc(m.users, func(_ string, other *rights) bool { return other.basis != known.basis })
	m.users[user] = known
}

// basisOf is a digest of all on which anyone's rights to the views rest. It is 0 where the service account cannot see the grants.
func basisOf(ctx context.Context, conn *upstream.Conn, stock systables.Stock, builtIn []chsql.Name) (uint64, error) {
	if !conn.Has(upstream.Definers) {
		return 0, nil
	}
	grants, err := upstream.One[string](ctx, conn, upstream.Quiet("SELECT toString(("+chsql.List([]string{"grants", "role_grants", "users", "roles"}, func(table string) string {
		return "(SELECT sum(cityHash64(toString(tuple(*)))) FROM system." + table + ")"
	})+"))"))
	if chsql.HasCode(err, chsql.AccessDenied) {
		return 0, nil
	}
	digest := fnv.New64a()
	fmt.Fprintln(digest, conn.Addr(), grants, builtIn)
	for i := range stock.Records {
		r := &stock.Records[i]
		fmt.Fprintln(digest, r.Definition.Name, r.Definition.Basis(), r.State.ReadsViews)
	}
	return digest.Sum64() | 1, err
}
