package sandbox

import (
	"context"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	imagev1 "github.com/openshift/api/image/v1"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"
)

// SamplesNamespace is where the samples operator runs.
const SamplesNamespace = "openshift-cluster-samples-operator"

// AddSamples puts Samples in the CVO's payload. It must come before CreateInputs.
func (h *Hosted) AddSamples(ctx context.Context) error {
	h.Inputs["Deployment "+CVOName].(*appsv1.Deployment).Spec.Template.Spec.InitContainers[0].Args = []string{withSamples}
	return h.Guest.InstallImageStreams(ctx)
}

// SamplesOperator returns what must leave a guest with the samples operator.
func SamplesOperator(version string) []client.Object {
	const name = "cluster-samples-operator"
	deployment := Deployment(SamplesNamespace, name, corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: ComponentImage(name, version)}}})
	deployment.Spec.Replicas = new(int32(0)) // No program plays its image.
	return []client.Object{
		deployment,
		&corev1.Service{ObjectMeta: In(SamplesNamespace, "metrics"), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}},
		&monitoringv1.ServiceMonitor{ObjectMeta: In(SamplesNamespace, name), Spec: monitoringv1.ServiceMonitorSpec{Endpoints: []monitoringv1.Endpoint{{Port: "metrics"}}}},
		&configv1.ClusterOperator{
			ObjectMeta: In("", "openshift-samples"),
			Status:     configv1.ClusterOperatorStatus{Versions: []configv1.OperandVersion{{Name: "operator", Version: version}}},
		},
	}
}

// SamplesLeftovers returns what the samples operator ships that must outlive it.
func SamplesLeftovers(version string) []client.Object {
	return []client.Object{
		&corev1.Namespace{ObjectMeta: In("", SamplesNamespace)},
		&corev1.ConfigMap{ObjectMeta: In(SamplesNamespace, "settings")},
		&corev1.Namespace{ObjectMeta: In("", "openshift")},
		&imagev1.ImageStream{ObjectMeta: In("openshift", "cli"), Spec: imagev1.ImageStreamSpec{Tags: []imagev1.TagReference{
			{Name: "latest", From: &corev1.ObjectReference{Kind: "DockerImage", Name: ComponentImage("cli", version)}},
		}}},
	}
}

// Samples returns payload files for SamplesLeftovers and SamplesOperator.
func Samples(version string) map[string][]byte {
	files, scheme := map[string][]byte{}, Scheme()
	for i, object := range append(SamplesLeftovers(version), SamplesOperator(version)...) {
		annotations := map[string]string{"include.release.openshift.io/ibm-cloud-managed": "true"}
		if object.GetName() != "openshift" && object.GetNamespace() != "openshift" {
			annotations["capability.openshift.io/name"] = "openshift-samples"
		}
		object.SetAnnotations(annotations)
		object.GetObjectKind().SetGroupVersionKind(must(apiutil.GVKForObject(object, scheme)))
		files[fmt.Sprintf("release-manifests/0000_50_cluster-samples-operator_%02d.yaml", i)] = must(yaml.Marshal(object))
	}
	return files
}
