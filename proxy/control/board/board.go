// Package board owns what the dashboard may show to a user, and offer them. The server decides on
// their rights. A page that renews itself costs the user one query at most, because those answers
// are remembered until a grant or a view changes.
package board

import (
	"context"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy/control/request"
	"github.com/chrefresh/chrefresh/proxy/control/systables"
)

// Visit is one request of a user whose password the server has yet to check.
type Visit struct {
	*request.Request
	Name string
	// Ping has it checked, as does any query on the session.
	Ping func(context.Context) error
	// Renews says that the user's rights need not be asked for again.
	Renews bool
}

// View is one of ours or of the built-in's.
type View struct {
	systables.Listed
	BuiltIn bool
}

// Board is the views that a user may see.
type Board struct {
	Views []View
	// LeftOut counts the built-in's views whose names the user may see, but not their state.
	LeftOut int

	r      *request.Request
	rights *rights
}

// Open does nothing for a user until the server has let them in.
func (m *Memory) Open(ctx context.Context, v Visit) (*Board, error) {
	b := &Board{r: v.Request}
	if v.Renews {
		b.rights = m.recall(v.Name)
	}
	theirs, err := b.logIn(ctx, v)
	if err != nil {
		return nil, err
	}
	if err := v.Leader.Sync(ctx); err != nil {
		return nil, err
	}
	stock := systables.TakeStock(v.Request)
	builtIn, err := builtInNames(ctx, v.Conn)
	if err != nil {
		return nil, err
	}
	basis, err := basisOf(ctx, v.Conn, stock, builtIn)
	if err != nil {
		return nil, err
	}
	if b.rights == nil || basis == 0 || b.rights.basis != basis {
		if b.rights, err = ask(ctx, v.Request, basis, stock, builtIn); err != nil {
			return nil, err
		}
		m.keep(v.Name, b.rights)
		if theirs, err = b.builtInViews(ctx); err != nil {
			return nil, err
		}
	}
	for _, listed := range stock.List(ctx, v.Request, b.rights.Sight) {
		b.Views = append(b.Views, View{Listed: listed})
	}
	if b.Views = append(b.Views, theirs...); !b.rights.readsBuiltIn {
		b.LeftOut = len(slices.DeleteFunc(builtIn, func(n chsql.Name) bool { return !b.rights.Visible.Has(n) }))
	}
	return b, nil
}

// logIn spends the one query on the built-in's views, if the user is known to get any.
func (b *Board) logIn(ctx context.Context, v Visit) ([]View, error) {
	if b.rights == nil || !b.rights.readsBuiltIn {
		return nil, v.Ping(ctx)
	}
	views, err := b.builtInViews(ctx)
	if chsql.HasCode(err, chsql.AccessDenied) { // the right has been revoked
		b.rights = nil
		return nil, v.Ping(ctx)
	}
	return views, err
}
