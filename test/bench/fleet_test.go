package bench_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	hyperv1 "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hosted-registry/hosted-registry/manifests/guest"
	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

// fleet is a management cluster whose clusters share two guests, each with a client certificate and so a connection of its own.
// No pod runs: the fleet reports each Deployment as rolled out as soon as it sees it.
type fleet struct {
	*testing.B
	*sandbox.World
	guests []*sandbox.Guest
	// template has the inputs that every cluster gets a copy of.
	template *sandbox.Hosted

	mu sync.Mutex
	// settled has the namespaces whose clusters have each of our conditions, and all of them true.
	settled map[string]bool
	// restarts has the restart-date in each namespace's Deployment.
	restarts map[string]string
}

func newFleet(b *testing.B, s *sandbox.Sandbox) *fleet {
	ctx := b.Context()
	world, err := s.StartWorld(ctx)
	require.NoError(b, err)
	f := &fleet{B: b, World: world, settled: map[string]bool{}, restarts: map[string]string{}}
	for i := range 2 {
		g, err := s.StartGuest(ctx, fmt.Sprint("guest-", i), world.Store)
		require.NoError(b, err)
		config := guest.Config()
		config.Spec.ManagementState = operatorv1.Managed
		require.NoError(b, g.InstallCRDs(ctx, "apiservers", "featuregates", "ingresses", "projects", "proxies"))
		in := sandbox.In("", guest.ConfigName)
		require.NoError(b, g.Create(ctx, config, &configv1.APIServer{ObjectMeta: in}, &configv1.FeatureGate{ObjectMeta: in}, &configv1.Image{ObjectMeta: in},
			&configv1.Ingress{ObjectMeta: in}, &configv1.Project{ObjectMeta: in}, &configv1.Proxy{ObjectMeta: in}))
		g.StopControllers()
		f.guests = append(f.guests, g)
	}
	f.template, err = world.Management.Host(ctx, f.guests[0], world.Releases, sandbox.Version)
	require.NoError(b, err)
	world.Management.StopControllers()

	follow(b, world.Management.Cluster, &hyperv1.HostedControlPlaneList{}, f.noteConditions)
	follow(b, world.Management.Cluster, &appsv1.DeploymentList{}, f.rollOut)
	return f
}

func (f *fleet) noteConditions(hcp *hyperv1.HostedControlPlane, deleted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	conditions := hcp.Status.Conditions
	if deleted || len(conditions) == 0 || slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return c.Status != metav1.ConditionTrue }) {
		delete(f.settled, hcp.Namespace)
	} else {
		f.settled[hcp.Namespace] = true
	}
}

func (f *fleet) rollOut(d *appsv1.Deployment, deleted bool) {
	if d.Name == sandbox.OperatorName {
		f.mu.Lock()
		f.restarts[d.Namespace] = d.Spec.Template.Annotations[hyperv1.RestartDateAnnotation]
		f.mu.Unlock()
	}
	if !deleted && d.Status.ObservedGeneration != d.Generation {
		// It fails only if the Deployment is gone, or the benchmark is over.
		go func() { _ = markRolledOut(f.Context(), f.Management.Cluster, d) }()
	}
}

func markRolledOut(ctx context.Context, cluster *sandbox.Cluster, d *appsv1.Deployment) error {
	return cluster.Client.Status().Patch(ctx, d, client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
		`{"status":{"observedGeneration":%d,"replicas":%d,"updatedReplicas":%[2]d,"readyReplicas":%[2]d,"availableReplicas":%[2]d,"unavailableReplicas":null,`+
			`"conditions":[{"type":"Available","status":"True"}]}}`, d.Generation, *d.Spec.Replicas)))
}

func namespaceOf(i int) string { return fmt.Sprint("clusters-", i) }

func hcpOf(i int) *hyperv1.HostedControlPlane {
	return &hyperv1.HostedControlPlane{ObjectMeta: sandbox.In(namespaceOf(i), "cluster")}
}

// prepare makes a cluster's namespace with all of its inputs.
func (f *fleet) prepare(ctx context.Context, i int) error {
	namespace := namespaceOf(i)
	objects := append([]client.Object{&corev1.Namespace{ObjectMeta: sandbox.In("", namespace)}}, sandbox.Servers(namespace, sandbox.Version, sandbox.APIServerName)...)
	for input := range maps.Values(f.template.Inputs) {
		object := input.DeepCopyObject().(client.Object)
		if object.SetNamespace(namespace); object.GetName() == sandbox.AdminKubeconfigName {
			object.(*corev1.Secret).Data["kubeconfig"] = f.guests[i%len(f.guests)].Kubeconfig(sandbox.ManagementUser)
		}
		objects = append(objects, object)
	}
	return f.Management.Create(ctx, objects...)
}

// create makes a cluster whose deletion keeps its storage.
func (f *fleet) create(ctx context.Context, i int) error {
	hcp := hcpOf(i)
	hcp.Labels, hcp.Spec = map[string]string{"shard": "a"}, *f.template.HCP.Spec.DeepCopy()
	hcp.Spec.ClusterID, hcp.Spec.InfraID = fmt.Sprintf("%08x-0000-4000-8000-000000000000", i), fmt.Sprint("infra-", i)
	return f.Management.Create(ctx, hcp)
}

func (f *fleet) awaitSettled(since time.Time, clusters int) time.Duration {
	return timeUntil(f.B, since, 20*time.Minute, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if len(f.settled) != clusters {
			return fmt.Errorf("%d clusters are settled, not %d", len(f.settled), clusters)
		}
		return nil
	})
}

// timeEdit returns how long an edit of a cluster takes to reach its Deployment.
func (f *fleet) timeEdit(i int) time.Duration {
	start := time.Now()
	date := start.Format(time.RFC3339Nano)
	require.NoError(f, f.Management.Patch(f.Context(), hcpOf(i), fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, hyperv1.RestartDateAnnotation, date)))
	return timeUntil(f.B, start, 5*time.Minute, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.restarts[namespaceOf(i)] != date {
			return errors.New("the edit is not applied")
		}
		return nil
	})
}

// audited returns some of the management operator's requests, in every cluster, apart from those to leases.
func (f *fleet) audited(kind func(c *sandbox.Cluster, user string) ([]string, error)) (all []string) {
	for _, c := range []*sandbox.Cluster{f.Management.Cluster, f.guests[0].Cluster, f.guests[1].Cluster} {
		requests, err := kind(c, sandbox.ManagementUser)
		require.NoError(f, err)
		all = append(all, requests...)
	}
	return all
}

// writes leaves out the event in which Kubernetes' election announces a leader. Ours are of another API group.
func (f *fleet) writes() int {
	return len(slices.DeleteFunc(f.audited((*sandbox.Cluster).Writes), func(write string) bool {
		return strings.HasPrefix(write, "create /api/v1/") && strings.HasSuffix(write, "/events")
	}))
}
