package bench_test

import (
	"context"
	"errors"
	"flag"
	"testing"
	"time"

	hyperv1 "github.com/openshift/hypershift/api/hypershift/v1beta1"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

var churnTime = flag.Duration("churn", 20*time.Minute, "how long clusters come and go")

// BenchmarkFleetChurn compares an operator with no clusters after a few have come and gone, and after very many have.
func BenchmarkFleetChurn(b *testing.B) {
	const batch, period = 10, 30 * time.Second
	inSandbox(b, func(s *sandbox.Sandbox) {
		f := newFleet(b, s)
		f.Management.OperatorEnv = []string{"GODEBUG=memprofilerate=2048"}
		o, made := f.startOperator("--record-expiry=1s"), 0
		churn := func(name string, length time.Duration) (metrics, heap) {
			for end := time.Now().Add(length); time.Now().Before(end); made += batch {
				next := time.After(period)
				f.comeAndGo(made, batch)
				<-next
			}
			o.awaitQuiet(made)
			o.saveProfile(name+".goroutine.pprof", "goroutine")
			return o.metrics(), o.profileHeap(name + ".heap.pprof")
		}
		before, heapBefore := churn("churn-before", *churnTime/10)
		warmUp := made
		after, heapAfter := churn("churn-after", *churnTime)

		report(ours, "Churn: clusters that came and went", float64(made-warmUp), "", noTarget)
		// A few come and go with requests in flight. A leak would be at least one for each cluster.
		report(ours, "Churn: goroutines left", after["go_goroutines"]-before["go_goroutines"], "", atMost(5))
		report(ours, "Churn: open files and connections left", after["process_open_fds"]-before["process_open_fds"], "", atMost(2))
		report(ours, "Churn: metric series left", float64(len(after)-len(before)), "", atMost(2))
		report(ours, "Churn: heap left in recent events", heapAfter.events-heapBefore.events, "MiB", noTarget)
		report(ours, "Churn: other heap left", heapAfter.other-heapBefore.other, "MiB", atMost(0.5))
	})
}

func (f *fleet) comeAndGo(first, clusters int) {
	forEach(f.B, clusters, func(ctx context.Context, i int) error {
		return errors.Join(f.prepare(ctx, first+i), f.create(ctx, first+i))
	})
	f.awaitSettled(time.Now(), clusters)
	forEach(f.B, clusters, func(ctx context.Context, i int) error { return f.Management.Client.Delete(ctx, hcpOf(first+i)) })
	require.NoError(f, sandbox.Await(f.Context(), func(ctx context.Context) error {
		var records v1alpha1.RegistryStorageList
		if err := f.Management.Client.List(ctx, &records); err != nil || len(records.Items) == 0 {
			return err
		}
		return errors.New("a record remains: " + records.Items[0].Annotations[v1alpha1.AnnotationRecord])
	}))
	f.awaitSettled(time.Now(), 0)
	// The fleet has no garbage collector.
	forEach(f.B, clusters, func(ctx context.Context, i int) (err error) {
		for _, kind := range []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}, &appsv1.Deployment{}, &monitoringv1.PodMonitor{}, &hyperv1.ControlPlaneComponent{}} {
			err = errors.Join(err, f.Management.Client.DeleteAllOf(ctx, kind, client.InNamespace(namespaceOf(first+i))))
		}
		return err
	})
}
