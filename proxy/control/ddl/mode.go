package ddl

import (
	"context"
	"errors"
	"slices"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler/proof"
	"github.com/chrefresh/chrefresh/scheduler/sharding"
)

// checkMode refuses a refresh_mode that the view cannot have. It proves with the user's rights what each refresh proves again with the definer's.
func (d *draft) checkMode(ctx context.Context, table parser.Table) error {
	mode, body := d.def.Refresh.Settings.RefreshMode, d.def.Body
	switch {
	case mode == "" || mode == view.Full:
		return nil
	case d.def.Mode() != view.ReplacesAll:
		return chsql.Errorf(chsql.BadArguments, "refresh_mode is for a view that replaces all its rows, and so does not go with APPEND, range_column or unique_key: remove one of them")
	case mode == view.Auto || d.fallback != nil || slices.ContainsFunc(body.Sources, func(n chsql.Name) bool { return d.assumed[n] != nil }):
		return nil
	}
	query := body.Text
	if d.layout != nil {
		apart, err := d.layout.Apart(ctx, d.r.Conn, &d.def)
		if cause, ok := errors.AsType[sharding.Together](err); ok {
			return cause.Proof().Refusal()
		} else if err != nil {
			return err
		}
		query = apart.Query
	}
	settings := map[string]string{}
	for name, value := range parser.StatementSettings(body.Text) {
		settings[d.r.Conn.Server().ProperName(name)] = value
	}
	p, err := proof.Prove(ctx, proof.Subject{
		Conn: d.r.Conn, Definition: &d.def, Query: query, Settings: settings, Readers: []string{body.Definer}, Target: table,
		Explain: func(ctx context.Context, query string) (lines []string, err error) {
			rows, err := d.r.User.Run(ctx, proof.Tree(query)+" SETTINGS "+proof.TreeSetting+" = 0")
			for _, row := range rows {
				lines = append(lines, row[0])
			}
			return lines, err
		},
	})
	if err != nil || p.Key != "" {
		return chsql.Within("refresh_mode", err)
	}
	return p.Refusal()
}
