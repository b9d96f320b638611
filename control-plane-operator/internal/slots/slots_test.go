package slots

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestOnlyALongWaitGivesUpItsSlotAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := make(Pool, 2)
		pool <- struct{}{}
		pool <- struct{}{}
		pool.Use(t.Context(), func(ctx context.Context) {
			wait := func(length time.Duration) {
				defer Waiting(ctx)()
				time.Sleep(length)
			}
			for range 3 {
				wait(patience / 2)
			}
			require.Len(t, pool, 2)
			wait(2 * patience)
			require.Len(t, pool, 1)
			wait(2 * patience)
		})
		require.Len(t, pool, 1, "the other slot is someone else's")
	})
}

func TestWhatWaitsForASlotCanBeOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := make(Pool, 1)
		queue := pool.NewQueue("", workqueue.DefaultTypedItemBasedRateLimiter[reconcile.Request]()).(priorityqueue.PriorityQueue[reconcile.Request])
		defer queue.ShutDown()
		add := func(name string, priority int) {
			queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: types.NamespacedName{Name: name}})
			synctest.Wait()
		}
		started, finish := make(chan string, 3), make(chan struct{})
		for range 3 {
			go func() {
				request, _, _ := queue.GetWithPriority()
				pool.Use(t.Context(), func(context.Context) {
					started <- request.Name
					<-finish
				})
			}()
		}
		add("first", 0)
		add("resync", -1)
		add("edit", 0)
		require.Len(t, started, 1)
		close(finish)
		require.Equal(t, []string{"first", "edit", "resync"}, []string{<-started, <-started, <-started})
	})
}
