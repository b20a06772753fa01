// Command host is the embedded ClickHouse's process in tests. It is a program
// of its own because test binaries carry the race detector.
package main

import (
	"log"
	"os"

	"github.com/chrefresh/chrefresh/integration/engine"
)

func main() {
	if err := engine.Host(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
