package controlplaneoperator

import (
	"context"
	"slices"
	"time"

	hyperv1 "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
	"github.com/hosted-registry/hosted-registry/control-plane-operator/internal/component"
	"github.com/hosted-registry/hosted-registry/control-plane-operator/internal/ledger"
	"github.com/hosted-registry/hosted-registry/control-plane-operator/internal/observers"
	"github.com/hosted-registry/hosted-registry/control-plane-operator/internal/slots"
	"github.com/hosted-registry/hosted-registry/internal/record"
	"github.com/hosted-registry/hosted-registry/manifests/cvo"
)

const (
	// A pass is some dozens of small requests, so this many at once fill two cores.
	busyWorkers = 16
	// The other workers are for passes that wait on a slow guest or registry, which costs only a goroutine.
	workers = 1024

	crdPollPeriod = 3 * time.Second
)

// SetupWithManager adds a controller that calls Reconcile whenever it has cause to.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	busy := make(slots.Pool, busyWorkers)
	c, err := builder.ControllerManagedBy(mgr).
		Named("hosted-registry").
		For(&hyperv1.HostedControlPlane{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: concernsUs})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](soon, waitPeriod),
			NewQueue:                busy.NewQueue,
		}).
		Build(reconcile.Func(func(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
			busy.Use(ctx, func(ctx context.Context) { result, err = r.Reconcile(ctx, request) })
			if result.RequeueAfter >= waitPeriod {
				// A fleet's resyncs come together, and must not keep an edit waiting.
				result.Priority = new(handler.LowPriority)
			}
			return result, err
		}))
	if err != nil {
		return err
	}
	return r.Watch(mgr, c)
}

// concernsUs passes over the rest of the status, which HyperShift changes all the time and Reconcile does not read.
func concernsUs(e event.UpdateEvent) bool {
	ours := func(object client.Object) (metav1.ObjectMeta, []metav1.Condition) {
		hcp := object.(*hyperv1.HostedControlPlane)
		metadata := hcp.ObjectMeta
		metadata.ResourceVersion, metadata.ManagedFields = "", nil
		return metadata, slices.DeleteFunc(slices.Clone(hcp.Status.Conditions), func(c metav1.Condition) bool { return !slices.Contains(conditionTypes, c.Type) })
	}
	oldMetadata, oldConditions := ours(e.ObjectOld)
	metadata, conditions := ours(e.ObjectNew)
	return !equality.Semantic.DeepEqual(oldMetadata, metadata) || !equality.Semantic.DeepEqual(oldConditions, conditions)
}

func ownerOfRecord(_ context.Context, object client.Object) []reconcile.Request {
	hcp := object.(*v1alpha1.RegistryStorage).Spec.HostedControlPlane
	if hcp.Name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: hcp.Namespace, Name: hcp.Name}}}
}

func setupArchive(mgr manager.Manager, archive *ledger.Archive) error {
	c, err := builder.ControllerManagedBy(mgr).
		Named("hosted-registry-archive").
		Watches(&hyperv1.HostedControlPlane{}, handler.Funcs{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
				if name := record.Name(e.Object.(*hyperv1.HostedControlPlane)); name != "" {
					queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}})
				}
			},
		}).
		Build(archive)
	if err != nil {
		return err
	}
	return watchOnceServed(mgr, c, &v1alpha1.RegistryStorage{}, &handler.EnqueueRequestForObject{}, func(context.Context) { ledger.Export(mgr.GetCache()) })
}

// watchOnceServed adds a watch when its CRD appears. Added any sooner, it would stop the manager.
func watchOnceServed(mgr manager.Manager, c controller.Controller, object client.Object, h handler.EventHandler, then func(context.Context)) error {
	kind, err := apiutil.GVKForObject(object, mgr.GetScheme())
	if err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for {
			if _, err := mgr.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err == nil {
				defer then(ctx)
				return c.Watch(source.Kind(mgr.GetCache(), object, h))
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(crdPollPeriod):
			}
		}
	}))
}

// affectedBy goes by name rather than owner, since inputs and other people's objects have no owner of ours. An empty key affects all.
func (r *Reconciler) affectedBy(ctx context.Context, cache client.Reader, changed client.ObjectKey) []reconcile.Request {
	var requests []reconcile.Request
	for _, hcp := range r.list(ctx, cache, changed.Namespace) {
		if changed.Name == "" || slices.Contains(slices.Concat(component.Names(&hcp), observers.Names(), []string{cvo.DeploymentName, adminKubeconfigName}), changed.Name) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&hcp)})
		}
	}
	return requests
}

func (r *Reconciler) list(ctx context.Context, cache client.Reader, namespace string) []hyperv1.HostedControlPlane {
	var list hyperv1.HostedControlPlaneList
	if err := cache.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Could not list HostedControlPlanes; the next resync will catch up")
	}
	return list.Items
}
