package view

import "github.com/chrefresh/chrefresh/internal/chsql"

// ShardStorage is a Storage for one shard's table.
type ShardStorage struct {
	// Server is the replica that has done the last refresh, and has the tables that are kept.
	Server string `json:"server"`
	Rows   int64  `json:"rows,omitempty"`
	// Behind says that it has missed a result which other shards show.
	Behind bool `json:"behind,omitempty"`
	Storage
}

// ShardIntent is what one shard does.
type ShardIntent struct {
	Server string `json:"server"`
	// Intent is nil if it has nothing to publish.
	Intent *Intent `json:"intent,omitempty"`
	Done   bool    `json:"done,omitempty"`
}

// Double is a table in a Replicated database that takes the place of another there, on all servers.
type Double struct {
	Name     chsql.Name `json:"name"`
	UUID     string     `json:"uuid"`
	Replaces chsql.Name `json:"replaces"`
}
