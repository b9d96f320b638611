package teardown

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
	"github.com/hosted-registry/hosted-registry/internal/named"
	"github.com/hosted-registry/hosted-registry/internal/record"
	"github.com/hosted-registry/hosted-registry/internal/teardownjob/plan"
	"github.com/hosted-registry/hosted-registry/manifests/controlplane"
	"github.com/hosted-registry/hosted-registry/support/apply"
)

const (
	// A long purge is a series of short Jobs. Each reports its progress and gets a fresh token.
	maxJobTime = 2 * time.Minute
	// maxPurgeTime ends even a purge that progresses, as it would for ever against a store that lies.
	maxPurgeTime = 48 * time.Hour
	// maxCheckTime is how long a cluster is held for buckets that are probably not there.
	maxCheckTime = time.Minute
	podStartTime = time.Minute
	maxJobDelay  = time.Minute
)

func (p *pass) jobTime() time.Duration { return min(maxJobTime, p.Timeout/2) }

func (p *pass) newJob(signToken bool) *batchv1.Job {
	return controlplane.TeardownJob(p.HCP, controlplane.Teardown{
		Number: p.Entry.Status.Teardown.Jobs, Image: p.Image, TimeLimit: p.jobTime(), SignToken: signToken, Host: p.Host,
	})
}

// runJobs runs one Job after another until no bucket is pending.
func (p *pass) runJobs(ctx context.Context) {
	t := p.Entry.Status.Teardown
	job := &batchv1.Job{ObjectMeta: p.newJob(false).ObjectMeta}
	found, err := named.Get(ctx, p.Client, job)
	switch {
	case err != nil:
		err = fmt.Errorf("read Job %s: %w", job.Name, err)
	case found:
		var running bool
		// A Job that started in time may finish, since its progress moves the deadline.
		if running, err = p.collect(ctx, job); running && (!p.overdue() || p.Now.Before(job.CreationTimestamp.Add(p.jobTime()+podStartTime))) {
			return
		}
	case len(p.pending()) > 0 && !p.Now.Before(t.NextJob.Time):
		if err = p.startJob(ctx); err == nil {
			p.note(cmp.Or(t.Message, "Waiting for the teardown Job to run."), nil)
			return
		}
	}

	if err != nil {
		p.note("", err)
	}
	// Only a failure ends the teardown, never the time that this operator was down.
	failed, lastProgress := found || err != nil, t.Deadline.Add(-p.Timeout)
	switch {
	case len(p.pending()) == 0, failed && !p.mustGoOn() && p.Now.After(lastProgress.Add(min(maxCheckTime, p.Timeout/2))):
		unchecked, cause := p.pending(), t.Message
		p.releaseHyperShift(ctx)
		p.finish(v1alpha1.OutcomeOrphaned, "", "")
		if len(unchecked) > 0 {
			p.note(fmt.Sprintf("No bucket is known to remain, but the store could not be asked about %d, such as %s. %s", len(unchecked), unchecked[0].Name, cause), nil)
		}
	case failed && p.overdue():
		p.giveUp()
	}
}

// collect records a Job's result once it has one.
func (p *pass) collect(ctx context.Context, job *batchv1.Job) (running bool, err error) {
	var pods corev1.PodList
	if err := p.Client.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}); err != nil {
		return true, fmt.Errorf("list the pods of Job %s: %w", job.Name, err)
	}
	output, ended := lastWords(job, pods.Items)
	if !ended {
		return true, nil
	}

	t := p.Entry.Status.Teardown
	var report plan.Report
	if json.Unmarshal([]byte(output), &report) != nil {
		report, err = plan.Report{}, fmt.Errorf("get a report from the teardown Job: %s", cmp.Or(output, "its pod did not run to its end"))
	}
	before := len(p.pending())
	p.absorb(report)
	t.Jobs++
	if report.Objects > 0 {
		t.ObjectsDeleted, t.ObjectsPerSecond = t.ObjectsDeleted+report.Objects, report.ObjectsPerSecond
	}
	if (report.Objects > 0 || len(p.pending()) < before) && p.Now.Before(t.Since.Add(maxPurgeTime)) {
		t.Deadline, t.FailingSince = record.Time(p.Now.Add(p.Timeout)), metav1.Time{}
	} else {
		p.markFailing()
		t.NextJob = record.Time(p.Now.Add(min(time.Second<<min(t.Jobs, 6), maxJobDelay)))
	}
	return false, err
}

// lastWords returns the termination message of the Job's last container to run, and whether the Job has ended.
func lastWords(job *batchv1.Job, pods []corev1.Pod) (output string, ended bool) {
	for _, pod := range pods {
		ended = ended || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if status.State.Terminated != nil {
				output = status.State.Terminated.Message
			}
		}
	}
	return output, ended || slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobFailed || c.Type == batchv1.JobComplete)
	})
}

func (p *pass) startJob(ctx context.Context) error {
	work := plan.Plan{Cluster: p.cluster, Buckets: p.batch()}
	for _, b := range p.Entry.Buckets() {
		if b.Reason == reasonPrecaution {
			work.Guessed = append(work.Guessed, plan.ID(b.Location))
		}
	}
	token, signToken, err := p.supplyCredentials(ctx, &work)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(work)
	if err != nil {
		return err
	}
	if err := p.deleteJobs(ctx); err != nil {
		return err
	}
	if err := p.Client.Create(ctx, controlplane.TeardownSecret(p.HCP, encoded, token)); err != nil {
		return fmt.Errorf("create the teardown Job's Secret: %w", err)
	}
	if err := p.Client.Create(ctx, p.newJob(signToken)); err != nil {
		return fmt.Errorf("create the teardown Job: %w", err)
	}
	return nil
}

// deleteJobs deletes every teardown Job, and the Secret with their credentials.
func (p *pass) deleteJobs(ctx context.Context) error {
	var jobs batchv1.JobList
	if err := p.Client.List(ctx, &jobs, client.InNamespace(p.HCP.Namespace), client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}); err != nil {
		return fmt.Errorf("list the teardown Jobs: %w", err)
	}
	_, err := apply.Delete(ctx, p.Client, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.HCP.Namespace, Name: controlplane.TeardownName}})
	for _, job := range jobs.Items {
		_, jobErr := apply.Delete(ctx, p.Client, &job)
		err = errors.Join(err, jobErr)
	}
	return err
}
