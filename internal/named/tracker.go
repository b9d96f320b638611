package named

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Tracker is a client that reads live, and watches whatever is read through it. A
// controller that uses one cannot forget a watch, even on an object that a spec names.
type Tracker struct {
	client.Client
	cluster *Cluster
	// start runs a watch for as long as the Tracker lives, unless it is stopped.
	start func(target, *memo) (stop func())

	mu      sync.Mutex
	watches map[target]*trackedWatch
}

type trackedWatch struct {
	memo
	stop func()
	read bool
}

// Track returns a Tracker that calls changed for each change until ctx ends.
func (c *Cluster) Track(ctx context.Context, changed func()) *Tracker {
	t := &Tracker{cluster: c, watches: map[target]*trackedWatch{}}
	t.Client = announcing{c.Client, t.forget}
	t.start = func(wanted target, m *memo) func() {
		ctx, stop := context.WithCancel(ctx)
		w := &watcher{cluster: c, target: wanted, lost: func() { m.setWatched(false) }, changed: func(client.ObjectKey) {
			m.setWatched(true)
			changed()
		}}
		go w.run(ctx)
		return stop
	}
	return t
}

// Get reads an object and watches its name.
func (t *Tracker) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if key.Name != "" {
		t.track(object, key, "")
	}
	return t.Client.Get(ctx, key, object, options...)
}

// List reads objects and watches their namespace and labels.
func (t *Tracker) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	wanted := (&client.ListOptions{}).ApplyOptions(options)
	t.track(list, client.ObjectKey{Namespace: wanted.Namespace}, wanted.AsListOptions().LabelSelector)
	return t.Client.List(ctx, list, options...)
}

// Cached returns the same client, but for this: Get repeats its last answer until the object is seen to change, or
// is written through either client. So it may be a moment behind, and no decision to delete data should rest on it.
func (t *Tracker) Cached() client.Client { return cached{t} }

type cached struct{ *Tracker }

func (c cached) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	read := func() error { return c.Client.Get(ctx, key, object, options...) }
	if key.Name == "" {
		return read()
	}
	return c.track(object, key, "").get(object, read)
}

func (t *Tracker) track(object runtime.Object, key client.ObjectKey, labels string) *memo {
	wanted, err := t.cluster.targetOf(object, key)
	if err != nil {
		return &memo{} // The read fails in the same way.
	}
	wanted.labels = labels
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.watches[wanted]
	if w == nil {
		w = &trackedWatch{}
		w.stop, t.watches[wanted] = t.start(wanted, &w.memo), w
	}
	w.read = true
	return &w.memo
}

func (t *Tracker) forget(object client.Object) {
	written, err := t.cluster.targetOf(object, client.ObjectKeyFromObject(object))
	t.mu.Lock()
	defer t.mu.Unlock()
	if w := t.watches[written]; err == nil && w != nil {
		w.forget()
	}
}

// Sweep stops watching what has not been read since the last Sweep.
func (t *Tracker) Sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for wanted, w := range t.watches {
		if !w.read {
			w.stop()
			delete(t.watches, wanted)
		}
		w.read = false
	}
}
