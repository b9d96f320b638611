package sandbox

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/openshift/library-go/pkg/manifest"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hosted-registry/hosted-registry/manifests/controlplane"
	"github.com/hosted-registry/hosted-registry/test/sandbox/kubelet"
)

const (
	// CVOName is the hosted cluster-version-operator's Deployment.
	CVOName     = "cluster-version-operator"
	payloadDir  = "/var/payload"
	withSamples = "--with-samples"
)

// cvoDeployment has the shape of HyperShift's: an init container fills a volume, from which the CVO reads.
func cvoDeployment(namespace, version string) *appsv1.Deployment {
	container := func(name string, mounts ...corev1.VolumeMount) corev1.Container {
		return corev1.Container{
			Name: name, Image: ComponentImage(CVOName, version),
			VolumeMounts:    append(mounts, corev1.VolumeMount{Name: "payload", MountPath: payloadDir}),
			SecurityContext: controlplane.Unprivileged(),
		}
	}
	main := container(CVOName, corev1.VolumeMount{Name: "kubeconfig", MountPath: "/etc/kubernetes"})
	main.Env = []corev1.EnvVar{{Name: "PAYLOAD_OVERRIDE", Value: payloadDir}}
	return Deployment(namespace, CVOName, corev1.PodSpec{
		InitContainers: []corev1.Container{container("prepare-payload")},
		Containers:     []corev1.Container{main},
		Volumes: []corev1.Volume{
			{Name: "payload", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			{Name: "kubeconfig", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: AdminKubeconfigName}}},
		},
	})
}

// WriteFiles writes files under a folder.
func WriteFiles(dir string, files map[string][]byte) error {
	for name, data := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// runCVO plays a CVO between updates: it loads its payload with the real
// parser, creates whatever is missing, and deletes nothing.
func runCVO(ctx context.Context, c *kubelet.Container) error {
	if c.Spec.Name == "prepare-payload" {
		version := c.Spec.Image[strings.LastIndex(c.Spec.Image, ":")+1:]
		files := Payload(version)
		if slices.Contains(c.Args, withSamples) {
			maps.Copy(files, Samples(version))
		}
		return WriteFiles(c.Path(payloadDir), files)
	}
	files, _ := filepath.Glob(c.Path(payloadDir + "/release-manifests/*.yaml"))
	manifests, err := manifest.ManifestsFromFiles(files)
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", c.Path("/etc/kubernetes/kubeconfig"))
	if err != nil {
		return err
	}
	guest, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, m := range manifests {
			if m.Obj.GetAnnotations()["release.openshift.io/delete"] == "" && guest.Get(ctx, client.ObjectKeyFromObject(m.Obj), m.Obj.DeepCopy()) != nil {
				_ = guest.Create(ctx, m.Obj.DeepCopy()) // The next round tries again.
			}
		}
	}, time.Second)
	return nil
}
