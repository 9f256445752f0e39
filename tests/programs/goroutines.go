// Goroutines that begin on small stacks and are preempted by signals, until the file $ENOUGH exists.
package main

import (
	"runtime"
	"syscall"
)

func descend(depth int, x uint32) uint32 {
	for i := 0; i < 500; i++ {
		if x = x*1664525 + 1013904223; x>>28 == 0 {
			x /= 3
		}
	}
	if depth == 0 {
		return x
	}
	return descend(depth-1, x) + 1
}

func main() {
	enough, _ := syscall.Getenv("ENOUGH")
	expected := descend(3000, 1)
	results := make(chan uint32)
	for syscall.Access(enough, 0) != nil {
		for i := 0; i < 4; i++ {
			go func() { results <- descend(3000, 1) }()
		}
		runtime.GC()
		for i := 0; i < 4; i++ {
			if <-results != expected {
				panic("a result differs")
			}
		}
	}
	println("same")
}
