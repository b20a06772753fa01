package project

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/fatih/color"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy/control/deploy"
)

// maxNamed is how many views downstream a line names.
const maxNamed = 20

// Print writes the plan, in colour on a terminal.
func (p *Plan) Print(out io.Writer) {
	counts := map[deploy.Action]int{}
	for _, it := range slices.Concat(p.levels...) {
		counts[it.effect.Action]++
		where := fmt.Sprintf("(%s:%d)", it.path, it.Line)
		switch it.effect.Action {
		case deploy.Unchanged:
			fmt.Fprintln(out, color.New(color.Faint).Sprintf("    %s is unchanged", it.Name))
			continue
		case deploy.Create:
			fmt.Fprintln(out, color.GreenString("  + %s is new", it.Name), where)
		case deploy.Alter:
			fmt.Fprintln(out, color.YellowString("  ~ %s will be altered", it.Name), where)
		case deploy.Rebuild:
			fmt.Fprintln(out, color.MagentaString("-/+ %s will be rebuilt", it.Name), where)
		}
		if it.effect.Adopts {
			fmt.Fprintln(out, "      Its table is there, and the rows count as its own.")
		}
		if it.effect.Action != deploy.Create {
			printDifference(out, it.effect)
		}
		p.printDownstream(out, it.Name)
	}
	for _, v := range p.pruned {
		rows := ""
		if !v.IsJob && v.Target == v.Name {
			rows = ", with its rows"
		}
		fmt.Fprintln(out, color.RedString("  - %s will be dropped%s", v.Name, rows))
		p.printDownstream(out, v.Name)
	}
	summary := fmt.Sprintf("No changes: %d unchanged.", counts[deploy.Unchanged])
	if p.HasChanges() {
		summary = fmt.Sprintf("Plan: %d new, %d to alter, %d to rebuild, %d to drop, %d unchanged.",
			counts[deploy.Create], counts[deploy.Alter], counts[deploy.Rebuild], len(p.pruned), counts[deploy.Unchanged])
	}
	fmt.Fprintln(out, "\n"+color.New(color.Bold).Sprint(summary))
}

func printDifference(out io.Writer, e deploy.Effect) {
	switch {
	case e.Old != e.New:
	case e.Action == deploy.Rebuild:
		fmt.Fprintln(out, "      It has this definition, but its rebuild is not published yet.")
	default:
		fmt.Fprintln(out, "      It gets other columns, or another password.")
	}
	lines := slices.Collect(strings.Lines(udiff.Unified("", "", e.Old+"\n", e.New+"\n")))
	for _, line := range lines[min(3, len(lines)):] { // past the files' names, and the first hunk's numbers
		text := strings.TrimRight(line[:1]+" "+line[1:], " \n")
		switch line[0] {
		case '+':
			text = color.GreenString("%s", text)
		case '-':
			text = color.RedString("%s", text)
		case '@':
			text = "  …"
		}
		fmt.Fprintln(out, "      "+text)
	}
}

func (p *Plan) printDownstream(out io.Writer, name chsql.Name) {
	names := p.graph.downstream(name)
	if len(names) == 0 {
		return
	}
	text := chsql.List(names[:min(len(names), maxNamed)], chsql.Name.String)
	if len(names) > maxNamed {
		text += fmt.Sprintf(" and %d more", len(names)-maxNamed)
	}
	fmt.Fprintln(out, color.CyanString("      Downstream: %s", text))
}
