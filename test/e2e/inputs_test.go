package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	operatorv1 "github.com/openshift/api/operator/v1"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

// onOwnManagement hosts a guest on a new management cluster that serves only the given optional CRDs.
func onOwnManagement(t *testing.T, name string, guest *sandbox.Guest, crds ...string) *cluster {
	t.Helper()
	management, err := world.StartManagement(t.Context(), name, crds...)
	require.NoError(t, err)
	t.Cleanup(management.Stop)
	hosted, err := management.Host(t.Context(), guest, world.Releases, sandbox.Version)
	require.NoError(t, err)
	return wrap(t, hosted)
}

func TestEachMissingInputIsNamedAndPickedUp(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	guest := startGuest(t, "waits")
	account := func() *corev1.ServiceAccount {
		return &corev1.ServiceAccount{ObjectMeta: sandbox.In(sandbox.RegistryNamespace, name)}
	}
	require.NoError(t, guest.Client.Delete(ctx, account()))
	c := onOwnManagement(t, "bare", guest, sandbox.LedgerCRD)
	c.startOperator()
	require.NoError(t, c.Management.Create(ctx, c.HCP))

	supply := func(input string) func() error {
		return func() error { return c.Management.Create(ctx, c.Inputs[input]) }
	}
	for _, wait := range []struct {
		reason string
		end    func() error
	}{
		{"WaitingForRootCA", supply("Secret root-ca")},
		{"WaitingForKubeconfig", supply("Secret " + sandbox.AdminKubeconfigName)},
		{"WaitingForServiceAccount", func() error { return guest.Create(ctx, account()) }},
		{"WaitingForPullSecret", supply("Secret pull-secret")},
		{"WaitingForPodMonitorCRD", func() error {
			c.await(v1alpha1.ConditionAvailable, "AsExpected")
			return c.Management.InstallCRDs(ctx, "podmonitors")
		}},
	} {
		require.Contains(t, c.await(v1alpha1.ConditionReconciled, wait.reason).Message, "PodMonitors", "every wait is named, not only the first")
		c.awaitEvent(wait.reason)
		require.NoError(t, wait.end())
	}
	c.await(v1alpha1.ConditionGuestCleanedUp, "WaitingForClusterVersionOperator")
	require.NoError(t, supply("Deployment "+sandbox.CVOName)())
	c.awaitHealthy()

	guest.KillAPIServer()
	c.await(v1alpha1.ConditionReconciled, "WaitingForGuest")
	old := c.pod().Pod.DeepCopy()
	require.NoError(t, c.Management.Client.Delete(ctx, c.deployment()))
	c.eventually(func(ctx context.Context) error {
		return errors.Join(c.Management.Read(ctx, c.deployment()), c.Management.Gone(ctx, old))
	})
	require.NoError(t, guest.StartAPIServer(ctx))
	// The old pod could not give its lease back, and this saves waiting for it to run out.
	require.NoError(t, guest.Patch(ctx, &coordinationv1.Lease{ObjectMeta: sandbox.In(sandbox.RegistryNamespace, sandbox.LeaseName)}, `{"spec":{"holderIdentity":""}}`))
	c.awaitHealthy()

	// The registry operator sits out an outage too, whether it starts in one or is running.
	guest.KillAPIServer()
	pod := c.pod()
	require.NoError(t, guest.StartAPIServer(ctx))
	require.NoError(t, guest.PatchConfig(ctx, `{"spec":{"managementState":"Unmanaged"}}`))
	c.awaitConfig("Available", operatorv1.ConditionTrue, "Unmanaged")
	require.Same(t, pod, c.pod())
}

func TestOthersAreReportedNotFought(t *testing.T) {
	t.Parallel()
	c, ctx := newCluster(t, "others"), t.Context()
	theirs := &corev1.Secret{ObjectMeta: c.named(name)}
	require.NoError(t, c.CreateInputs(ctx))
	require.NoError(t, c.Management.Create(ctx, theirs, c.HCP))
	c.startOperator()
	require.Contains(t, c.await(v1alpha1.ConditionReconciled, "ManagedElsewhere").Message, "Secret "+name)
	c.await(v1alpha1.ConditionGuestCleanedUp, "WaitingForReplacement")
	require.Equal(t, theirs.ResourceVersion, read(c, &corev1.Secret{ObjectMeta: c.named(name)}).ResourceVersion)
	require.NoError(t, c.Management.Gone(ctx, c.deployment()))
	require.NoError(t, c.Guest.Read(ctx, sandbox.OldOperator("")[0]))

	require.NoError(t, c.Management.Client.Delete(ctx, theirs))
	c.awaitHealthy()

	// The first of the three deletions is spent.
	old := func() client.Object {
		d := sandbox.OldOperator("")[0].(*appsv1.Deployment)
		d.Spec.Replicas = new(int32(0))
		return d
	}
	for range 2 {
		// The Service is not watched, and goes in the pass that the Deployment causes.
		service := sandbox.OldOperator("")[1]
		require.NoError(t, c.Guest.Create(ctx, service, old()))
		c.eventually(func(ctx context.Context) error {
			return errors.Join(c.Guest.Gone(ctx, old()), c.Guest.Gone(ctx, service))
		})
	}
	require.NoError(t, c.Guest.Create(ctx, old()))
	require.Contains(t, c.await(v1alpha1.ConditionGuestCleanedUp, "OldOperatorReturns").Message, "Deployment openshift-image-registry/"+name)
	require.NoError(t, c.Guest.Client.Delete(ctx, old()))
	c.awaitHealthy()

	cvo := &appsv1.Deployment{ObjectMeta: c.named(sandbox.CVOName)}
	revert := func() {
		patch := client.RawPatch("application/json-patch+json", []byte(`[{"op":"remove","path":"/spec/template/spec/initContainers/1"}]`))
		require.NoError(t, c.Management.Client.Patch(ctx, cvo, patch))
	}
	for range 2 {
		revert()
		c.eventually(func(context.Context) error {
			if steps := read(c, cvo).Spec.Template.Spec.InitContainers; len(steps) != 2 {
				return fmt.Errorf("the init containers are %v", steps)
			}
			return nil
		})
	}
	revert()
	c.await(v1alpha1.ConditionGuestCleanedUp, "CleanupStepReverted")
	require.Len(t, read(c, cvo).Spec.Template.Spec.InitContainers, 1)
}
