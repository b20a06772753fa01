// Command fetch downloads every ClickHouse before the tests start. Left to them,
// each package would unpack its own copy, and slowly under the race detector.
package main

import (
	"context"
	"log"
	"os"

	"github.com/chrefresh/chrefresh/integration/engine"
)

func main() {
	if _, err := engine.Fetch(context.Background(), os.Stderr); err != nil {
		log.Fatal(err)
	}
	for _, wheel := range engine.Wheels() {
		if _, err := wheel.Fetch(context.Background(), os.Stderr); err != nil {
			log.Fatal(err)
		}
	}
}
