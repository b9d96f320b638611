package e2e_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

func TestReapHeedsALiveTagThatItsFirstLookMissed(t *testing.T) {
	t.Parallel()
	r := newRemains(t, "reap-reappeared")
	tags := r.tags()
	tags["kubernetes.io/cluster/latecomer"] = "owned"
	r.create(tags, "precious")
	liveHCP(t, world.Management, "latecomer", "latecomer")

	// The read-only pass finds no bucket, and so nothing to delete.
	var looked atomic.Bool
	t.Cleanup(world.Store.Inject(r.bucket.Name, func(_ sandbox.Call, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if !looked.Swap(true) {
			sandbox.WriteError(w, http.StatusNotFound, "NoSuchBucket")
		} else {
			forward(w)
		}
	}))

	require.Regexp(t, "Refused .*live cluster clusters-latecomer/latecomer", r.reap(1))
	r.requireUntouched()
	r.requireOutcome(v1alpha1.OutcomeOrphaned)
}

func TestReapStopsAPurgeWhenTheBucketComesIntoUse(t *testing.T) {
	t.Parallel()
	r := newRemains(t, "reap-restored")
	r.bucket.Name = r.UpstreamBucketName(sandbox.Region)
	r.create(r.tags(), "image")

	// The purge gets no answer, so only a check that runs beside it can end it.
	t.Cleanup(world.Store.Inject(r.bucket.Name, func(call sandbox.Call, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if call.Writes() {
			<-t.Context().Done()
		} else {
			forward(w)
		}
	}))
	var out bytes.Buffer
	reap := world.Management.Command(sreEnv(), "reap", r.ID, "--confirm")
	reap.Stdout = &out
	require.NoError(t, reap.Start())
	t.Cleanup(func() { _ = reap.Process.Kill() })
	var ended atomic.Bool
	go func() {
		_ = reap.Wait()
		ended.Store(true)
	}()
	await := func(done func() bool, otherwise string) {
		t.Helper()
		require.NoError(t, sandbox.Await(t.Context(), func(context.Context) error {
			if !done() {
				return errors.New(otherwise)
			}
			return nil
		}))
	}

	await(func() bool { return slices.Contains(world.Store.Writes(r.bucket.Name), "DeleteObjects") }, "the purge has not begun")
	liveHCP(t, world.Management, "reap-restored", r.InfraID)
	await(ended.Load, "the purge goes on")

	require.Equal(t, 1, reap.ProcessState.ExitCode())
	require.Regexp(t, "Refused .*live cluster clusters-reap-restored/reap-restored", out.String())
	require.NotContains(t, world.Store.Writes(r.bucket.Name), "DeleteBucket")
	r.requireOutcome(v1alpha1.OutcomeOrphaned)
}
