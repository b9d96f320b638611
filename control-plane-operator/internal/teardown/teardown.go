// Package teardown gives each bucket of a cluster that is being deleted an outcome.
//
// Each step is saved in the ledger before it is acted on, and each has a
// deadline, so a teardown survives any restart and always ends.
package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	hyperv1 "github.com/openshift/hypershift/api/hypershift/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
	"github.com/hosted-registry/hosted-registry/control-plane-operator/internal/ledger"
	"github.com/hosted-registry/hosted-registry/internal/record"
	"github.com/hosted-registry/hosted-registry/internal/storage"
	"github.com/hosted-registry/hosted-registry/internal/teardownjob/plan"
	"github.com/hosted-registry/hosted-registry/manifests/controlplane"
)

const reasonTimedOut = "TeardownTimedOut"

// Reconciler serves any number of HostedControlPlanes at once.
type Reconciler struct {
	Client client.Client
	Events events.EventRecorder
	// Image holds hosted-registry's programs.
	Image string
	// Timeout is how long Jobs may go without progress.
	Timeout time.Duration
	// MayUseSigningKey lets a Job mount the guest's signing key when the guest is down.
	MayUseSigningKey bool
}

// Request is one cluster that is being deleted.
type Request struct {
	HCP   *hyperv1.HostedControlPlane
	Entry *ledger.Entry
	// Guest is nil if it is down.
	Guest  client.Client
	Mode   v1alpha1.Mode
	Holder string
	Host   controlplane.Host
	Now    time.Time
}

// pass is one look at one cluster.
type pass struct {
	*Reconciler
	Request
	cluster storage.Cluster
	// view is nil if the guest could not be read, or is no longer listened to.
	view *ledger.View
}

// Reconcile takes the teardown as far as it can go now, and reports whether the cluster may be let go.
func (r *Reconciler) Reconcile(ctx context.Context, request Request) (done bool, err error) {
	p := &pass{Reconciler: r, Request: request, cluster: record.Identity(request.HCP, request.Holder)}
	if p.step() != v1alpha1.StepFinished {
		if err := p.advance(ctx); err != nil {
			return false, err
		}
		if err := p.Entry.Save(ctx, p.Now); err != nil || p.step() != v1alpha1.StepFinished {
			return false, err
		}
		p.Entry.Announce(r.Events)
	}
	err = p.deleteJobs(ctx)
	return err == nil, err
}

// SpareOriginal keeps the registry operator of a cluster's copy from deleting the bucket that both use.
func (r *Reconciler) SpareOriginal(ctx context.Context, duplicate *hyperv1.HostedControlPlane) error {
	return (&pass{Reconciler: r, Request: Request{HCP: duplicate}}).scaleDownOperator(ctx)
}

func (p *pass) step() v1alpha1.Step {
	if p.Entry.Status.Teardown == nil {
		return ""
	}
	return p.Entry.Status.Teardown.Step
}

// advance puts a step's failure in the ledger, and the step is repeated until its deadline.
func (p *pass) advance(ctx context.Context) error {
	if p.step() != v1alpha1.StepRunningJob {
		p.view = p.Entry.Observe(ctx, p.HCP, p.Guest)
	}
	if reason, message := p.whyRetain(); reason != "" {
		return p.retain(ctx, reason, message)
	}
	if p.step() == "" && len(p.Entry.Buckets()) == 0 && p.HCP.Spec.Platform.AWS == nil && !p.wantsBucket() {
		// Whatever storage it has is not ours to look after.
		p.finish(v1alpha1.OutcomeRetained, "", "")
		return nil
	}

	if p.step() == "" || p.step() == v1alpha1.StepGracePeriod {
		if grace := p.Entry.Spec.GracePeriod; grace != nil && p.Now.Before(p.HCP.DeletionTimestamp.Add(grace.Duration)) {
			p.enter(v1alpha1.StepGracePeriod, p.HCP.DeletionTimestamp.Add(grace.Duration))
			// HyperShift's own cleanup would otherwise have the operator delete the bucket now.
			p.note("Until the deadline, setting spec.policy to Retain keeps the images.", p.scaleDownOperator(ctx))
			return nil
		}
		p.enter(v1alpha1.StepRemovingInGuest, p.Now.Add(min(maxGuestWait, p.Timeout/2)))
		if err := p.Entry.Save(ctx, p.Now); err != nil {
			return err
		}
	}
	if p.step() == v1alpha1.StepRemovingInGuest {
		if p.removeInGuest(ctx) && !p.overdue() {
			return nil
		}
		p.enter(v1alpha1.StepStoppingOperator, p.Now.Add(p.Timeout))
		if err := p.Entry.Save(ctx, p.Now); err != nil {
			return err
		}
	}
	if p.step() == v1alpha1.StepStoppingOperator {
		if err := p.stopOperator(ctx); err != nil {
			if p.note("", err); p.overdue() {
				p.expect()
				p.giveUp()
			}
			return nil
		}
		// Its last words may be in the guest's records.
		p.view = p.Entry.Observe(ctx, p.HCP, p.Guest)
		if err := p.condemn(ctx); err != nil {
			return err
		}
		p.enter(v1alpha1.StepRunningJob, p.Now.Add(p.Timeout))
		if err := p.Entry.Save(ctx, p.Now); err != nil {
			return err
		}
	}
	p.runJobs(ctx)
	return nil
}

func (p *pass) whyRetain() (reason, message string) {
	switch policy := p.Entry.Spec.Policy; {
	case p.Entry.Status.Paused:
		return ledger.ReasonPaused, ledger.PausedMessage
	case policy == v1alpha1.PolicyRetain && !p.Entry.CreationTimestamp.Before(p.HCP.DeletionTimestamp):
		return "RetainPolicy", "The RegistryStorage's spec.policy is Retain, as it is when the record had to be made anew during the cluster's deletion."
	case policy == v1alpha1.PolicyRetain:
		return "RetainPolicy", "The RegistryStorage's spec.policy is Retain."
	case policy != v1alpha1.PolicyDelete && !p.cleanupRequested():
		return "CleanupNotRequested", fmt.Sprintf(`The HostedControlPlane was deleted without %s: "true".`, hyperv1.CleanupCloudResourcesAnnotation)
	default:
		return "", ""
	}
}

func (p *pass) cleanupRequested() bool {
	return p.HCP.Annotations[hyperv1.CleanupCloudResourcesAnnotation] == "true"
}

// retain stops whatever is deleting or may start to, and records the buckets as kept.
func (p *pass) retain(ctx context.Context, reason, message string) error {
	err := p.deleteJobs(ctx)
	if p.cleanupRequested() || p.step() != "" {
		err = errors.Join(err, p.disarmOperator(ctx))
	}
	if err != nil {
		return err
	}
	if p.step() != "" && p.step() != v1alpha1.StepGracePeriod {
		message += " Its deletion had begun, so images may be lost."
	}
	if p.step() != v1alpha1.StepRunningJob {
		p.expect()
	}
	p.finish(v1alpha1.OutcomeRetained, reason, message)
	return nil
}

// giveUp records each remaining bucket with the last cause known for it.
func (p *pass) giveUp() {
	if others := p.cluster.HeldBy(nil); len(others) > 0 {
		p.finish(v1alpha1.OutcomeRetained, storage.ReasonHeldElsewhere, storage.HeldElsewhereMessage(others))
		return
	}
	for _, b := range p.Entry.Buckets() {
		if b.Outcome == v1alpha1.OutcomeDeleting && b.Message != "" && b.Message != condemnedMessage {
			b.Outcome, b.Reason = v1alpha1.OutcomeOrphaned, reasonTimedOut
			p.Entry.Put(b)
		}
	}
	p.finish(v1alpha1.OutcomeOrphaned, reasonTimedOut, p.Entry.Status.Teardown.Message)
}

func (p *pass) finish(outcome v1alpha1.Outcome, reason, message string) {
	p.Entry.Status.Buckets = slices.DeleteFunc(p.Entry.Status.Buckets, func(b v1alpha1.Bucket) bool { return b.Reason == reasonPrecaution })
	p.Entry.Finish(p.Now, outcome, reason, message)
	p.Entry.Status.Teardown.UID = p.HCP.UID
}

func (p *pass) enter(step v1alpha1.Step, deadline time.Time) {
	if p.step() != step {
		p.Entry.Status.Teardown = &v1alpha1.Teardown{UID: p.HCP.UID, Step: step, Since: record.Time(p.Now)}
	}
	p.Entry.Status.Teardown.Deadline = record.Time(deadline)
}

func (p *pass) overdue() bool { return p.Now.After(p.Entry.Status.Teardown.Deadline.Time) }

// note says what is awaited or, if there is an error, what went wrong.
func (p *pass) note(message string, err error) {
	t := p.Entry.Status.Teardown
	if err != nil {
		message = fmt.Sprintf("Could not %v.", err)
		p.markFailing()
	} else if t.Step != v1alpha1.StepRunningJob {
		// A Job that starts has achieved nothing yet.
		t.FailingSince = metav1.Time{}
	}
	t.Message = plan.Brief(message)
}

func (p *pass) markFailing() {
	if t := p.Entry.Status.Teardown; t.FailingSince.IsZero() {
		t.FailingSince = record.Time(p.Now)
	}
}
