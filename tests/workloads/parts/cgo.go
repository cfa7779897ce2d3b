// SPDX-License-Identifier: GPL-2.0-or-later
// Calls malloc from goroutines whose stacks grow and move.
package main

// #include <stdlib.h>
// __attribute__((noipa)) static void *site_cgo(void) { void *volatile block = malloc(88); return block; }
import "C"
import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	} else {
		C.site_cgo()
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 50; i++ {
		group.Add(1)
		go func(depth int) {
			descend(depth)
			group.Done()
		}(i * 100)
	}
	group.Wait()
	// A heap of Go's own, for long enough that its pages are read.
	if len(os.Args) > 1 {
		kept := bytes.Repeat([]byte{1}, 64<<20)
		time.Sleep(1500 * time.Millisecond)
		runtime.KeepAlive(kept)
	}
	fmt.Println("expect site_cgo inuse_space", 50*88)
}
