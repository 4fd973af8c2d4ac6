// Goroutines that call C, collect garbage, fault, and spin until a signal preempts them.
// It is built both as a program and as a library.
package main

/*
static long scramble(long value) {
    for (int i = 0; i < 200000; i++)
        value = (value * 31 + i) % 1000003;
    return value;
}
*/
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
)

func faults(pointer *int) (result int) {
	defer func() {
		if recover() != nil {
			result = 1
		}
	}()
	return *pointer
}

//export Work
func Work(seed C.int) C.long {
	var finished int32
	sums := make(chan int)

	for worker := 0; worker < 4; worker++ {
		go func(start int) {
			kept := map[int][]int{}
			for i := 0; i < 5000; i++ {
				kept[i%503] = make([]int, i%50)
			}
			sums <- len(kept) + faults(nil) + int(C.scramble(C.long(start)))
		}(int(seed) + worker)
	}
	total := <-sums + <-sums + <-sums + <-sums
	// The spinning needs one of Go's own threads. If a thread of C's returns from Go just as SIGURG
	// is sent, Go 1.19 never preempts it again, and the program hangs even without a profiler.
	go func() {
		go func() {
			runtime.GC()
			atomic.StoreInt32(&finished, 1)
		}()
		// This loop makes no call, so the collector can stop it only with SIGURG.
		for atomic.LoadInt32(&finished) == 0 {
		}
		sums <- 0
	}()
	<-sums
	return C.long(total)
}

func main() {
	var total C.long

	if len(os.Args) > 1 {
		fmt.Println(strings.Join(os.Environ(), "\n"))
		return
	}
	for seed := C.int(0); seed < 60; seed++ {
		total += Work(seed)
	}
	fmt.Println(total)
}
