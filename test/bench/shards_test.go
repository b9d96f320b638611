package bench_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

func BenchmarkFleetShards(b *testing.B) {
	const size, moving = 100, 50
	inSandbox(b, func(s *sandbox.Sandbox) {
		f := newFleet(b, s)
		forEach(b, size, f.prepare)
		forEach(b, size, f.create)
		first, second := f.startOperator("--hcp-selector=shard=a"), f.startOperator("--hcp-selector=shard=b")
		f.awaitSettled(time.Now(), size)
		first.awaitQuiet(size)

		generations := func() (total int64) {
			var all appsv1.DeploymentList
			require.NoError(b, f.Management.Client.List(b.Context(), &all))
			for _, d := range all.Items {
				total += d.Generation
			}
			return total
		}
		before, writes := generations(), f.writes()
		forEach(b, moving, func(ctx context.Context, i int) error {
			return f.Management.Patch(ctx, hcpOf(i), `{"metadata":{"labels":{"shard":"b"}}}`)
		})
		second.awaitQuiet(moving)
		report(ours, "50 clusters move to another operator: rollouts", float64(generations()-before), "", none)
		report(ours, "50 clusters move to another operator: writes", float64(f.writes()-writes), "", none)
		first.Kill()
		report(ours, "50 clusters move to another operator: edit there", f.timeEdit(0).Seconds(), "s", noTarget)
	})
}
