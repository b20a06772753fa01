package definer

import (
	"cmp"
	"iter"
	"strings"

	"github.com/chrefresh/chrefresh/parser"
)

// scanSettings looks at those that make a query read or evaluate more.
func (s *search) scanSettings(settings iter.Seq2[string, string], w way) (err error) {
	server := s.query.login.work.Conn.Server()
	for name, value := range settings {
		switch server.ProperName(name) {
		case server.ProperName("allow_experimental_parallel_reading_from_replicas"):
			s.parallel = s.parallel || value != "0"
		case "cluster_for_parallel_replicas":
			s.replicas = append(s.replicas, value)
		case "additional_table_filters":
			for i, text := range parser.Strings(value) { // a table and its filter, in turn
				if i%2 == 1 {
					err = cmp.Or(err, s.scanFilter(text, w))
				} else if s.query.login.strays && !strings.Contains(text, ".") {
					return s.refuseStray(name)
				}
			}
		}
	}
	for _, cluster := range s.replicas {
		if s.parallel && cluster != "" {
			s.add(step{Reach: parser.Reach{Remote: true, IsCluster: true, Cluster: cluster}})
		}
	}
	return err
}

func (s *search) scanFilter(filter string, w way) error {
	s.noteCalls("a filter in the settings", filter)
	return s.scan("a filter in the settings", "SELECT "+filter, w)
}
