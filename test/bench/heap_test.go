package bench_test

import (
	"slices"
	"strings"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/require"

	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

// heap is in MiB. Events are kept apart, since client-go drops each of them after 6 to 12 minutes.
type heap struct{ events, other float64 }

// collect returns a profile of the live heap.
func (o operator) collect() string {
	// The second collection empties the pools that the first set aside.
	o.get(o.profiles + "heap?gc=1")
	return o.get(o.profiles + "heap?gc=1")
}

func (o operator) liveHeap() float64 {
	o.collect()
	return o.metrics()["go_memstats_heap_alloc_bytes"]
}

func (o operator) profileHeap(file string) (h heap) {
	encoded := []byte(o.collect())
	require.NoError(o, sandbox.WriteFiles(*outputDir, map[string][]byte{file: encoded}))
	p, err := profile.ParseData(encoded)
	require.NoError(o, err)
	inUse, err := p.SampleIndexByName("inuse_space")
	require.NoError(o, err)
	for _, sample := range p.Sample {
		if size := mib(uint64(sample.Value[inUse])); slices.ContainsFunc(sample.Location, isInEvents) {
			h.events += size
		} else {
			h.other += size
		}
	}
	return h
}

func isInEvents(at *profile.Location) bool {
	return slices.ContainsFunc(at.Line, func(line profile.Line) bool {
		return strings.HasPrefix(line.Function.Name, "k8s.io/client-go/tools/events.")
	})
}
