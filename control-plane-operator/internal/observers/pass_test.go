package observers

import (
	"context"
	"errors"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	hyperv1 "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"

	"github.com/hosted-registry/hosted-registry/control-plane-operator/internal/waiting"
	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

// cluster is both the management cluster and the guest.
var cluster *sandbox.Cluster

func TestMain(m *testing.M) {
	sandbox.TestMain(m, func(ctx context.Context, s *sandbox.Sandbox) (err error) {
		cluster, err = s.StartCluster(ctx, "observers", "apiservers", "configs", "featuregates", "images", "infrastructures", "ingresses", "projects", "proxies")
		return err
	})
}

func TestOnlyAServersFirstSettingsAreNotHeld(t *testing.T) {
	ctx, hcp := t.Context(), &hyperv1.HostedControlPlane{ObjectMeta: sandbox.In("default", "cluster")}
	hcp.UID = "uid"
	ingress := &configv1.Ingress{ObjectMeta: sandbox.In("", "cluster"), Spec: configv1.IngressSpec{Domain: "first.example.com"}}
	require.NoError(t, cluster.Create(ctx, append(sandbox.Servers(hcp.Namespace, sandbox.Version, sandbox.APIServerName), ingress)...))
	r, now := &Reconciler{Client: cluster.Client, Events: &events.FakeRecorder{}}, time.Now()
	pass := func(guestErr error) (file string) {
		_, err := r.Reconcile(ctx, Request{
			HCP: hcp, Guest: cluster.Client, GuestErr: guestErr, Now: now, Image: func(_, current string) (string, error) { return current, nil },
		})
		_, failures := waiting.Classify(err)
		configMap := &corev1.ConfigMap{ObjectMeta: sandbox.In(hcp.Namespace, sandbox.APIServerName)}
		require.NoError(t, errors.Join(append(failures, cluster.Read(ctx, configMap))...))
		return configMap.Data[configKey]
	}

	require.NotContains(t, pass(waiting.For("WaitingForGuest", "It is down.")), "first.example.com")
	require.Contains(t, pass(nil), "first.example.com")

	require.NoError(t, cluster.Patch(ctx, ingress, `{"spec":{"appsDomain":"second.example.com"}}`))
	require.NotContains(t, pass(nil), "second.example.com")
	now = now.Add(quietPeriod)
	require.Contains(t, pass(nil), "second.example.com")
}
