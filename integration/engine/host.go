package engine

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// Host turns this process into the ClickHouse server, until its terminal
// closes. args are the library's path, and the ones that Start appends.
func Host(args []string) error {
	if len(args) == 0 {
		return errors.New("the library's path is missing")
	}
	runtime.LockOSThread()
	library, err := purego.Dlopen(args[0], purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return fmt.Errorf("loading ClickHouse: %w", err)
	}
	// Of the library's entry points, only the command line can listen.
	var run func(argc int32, argv **byte) uintptr
	purego.RegisterLibFunc(&run, library, "chdb_query_cmdline")

	var pins runtime.Pinner
	defer pins.Unpin()
	argv := make([]*byte, len(args)+1)
	for i, arg := range append([]string{"clickhouse"}, args[1:]...) {
		argv[i] = &append([]byte(arg), 0)[0]
		pins.Pin(argv[i])
	}
	run(int32(len(args)), &argv[0])
	return nil
}
