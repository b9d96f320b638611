package bench_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	operatorv1 "github.com/openshift/api/operator/v1"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

const setRemoved = `{"spec":{"managementState":"Removed"}}`

// BenchmarkGuestPromise counts the buckets that an operator wrongly deletes, or leaves with no word.
func BenchmarkGuestPromise(b *testing.B) {
	for _, tc := range []struct {
		name string
		// run returns the bucket to look for after Removed.
		run     func(*subject) string
		foreign bool
	}{
		{"someone's bucket", func(o *subject) string {
			o.start()
			o.awaitBucket()
			require.NoError(o, o.Store.CreateBucket(o.Context(), o.InfraID+"-theirs", nil, "precious"))
			return o.rename(o.InfraID + "-theirs")
		}, true},
		{"a versioned bucket", func(o *subject) string {
			o.start()
			bucket := o.awaitBucket()
			require.NoError(o, errors.Join(o.Store.EnableVersioning(o.Context(), bucket), o.Store.Put(o.Context(), bucket, "image")))
			return bucket
		}, false},
		{"a renamed bucket", func(o *subject) string {
			o.start()
			defer o.rename(o.InfraID + "-renamed")
			return o.awaitBucket()
		}, false},
		{"bad credentials", func(o *subject) string {
			o.start()
			bucket := o.awaitBucket()
			o.Store.Inject(bucket, sandbox.Refuse(http.StatusForbidden, "InvalidAccessKeyId"))
			return bucket
		}, false},
		{"a crash while creating", (*subject).crashWhileCreating, false},
	} {
		b.Run(tc.name, func(b *testing.B) {
			inSandbox(b, func(s *sandbox.Sandbox) {
				for _, o := range newSubjects(b, s, "promise") {
					bucket := tc.run(o)
					o.patch(setRemoved)
					degraded := o.awaitRemoval()
					exists, err := o.Store.Exists(b.Context(), bucket)
					require.NoError(b, err)
					if tc.foreign {
						report(o.name, "Removed with "+tc.name+": writes to it", float64(len(o.Store.Writes(bucket))), "", none)
						report(o.name, "Removed with "+tc.name+": deleted", count(!exists), "", none)
					} else {
						report(o.name, "Removed with "+tc.name+": left, and not Degraded", count(exists && !degraded), "", none)
					}
					o.process.Kill()
				}
			})
		})
	}
}

func count(happened bool) float64 {
	if happened {
		return 1
	}
	return 0
}

func (o *subject) rename(bucket string) string {
	o.patch(`{"spec":{"storage":{"s3":{"bucket":%q}}}}`, bucket)
	require.NoError(o, sandbox.Await(o.Context(), func(context.Context) error {
		if o.awaitBucket() != bucket {
			return errors.New("the status names the old bucket")
		}
		return nil
	}))
	return bucket
}

// crashWhileCreating has the next process find the registry Removed.
func (o *subject) crashWhileCreating() string {
	created, killed := make(chan string), make(chan struct{})
	var once sync.Once
	defer o.Store.Inject(o.InfraID, func(call sandbox.Call, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if forward(w); call.Operation == "CreateBucket" {
			once.Do(func() { created <- call.Bucket })
			<-killed
		}
	})()
	o.start()
	bucket := <-created
	o.process.Kill()
	close(killed)
	o.patch(setRemoved)
	// The time that a takeover takes is measured apart.
	require.NoError(o, o.Client.Delete(o.Context(), &coordinationv1.Lease{ObjectMeta: sandbox.In(sandbox.RegistryNamespace, sandbox.LeaseName)}))
	o.start()
	return bucket
}

// awaitRemoval gives an operator half a minute to say that it has failed, unless it says sooner that it is done.
func (o *subject) awaitRemoval() (degraded bool) {
	for range 300 {
		time.Sleep(100 * time.Millisecond)
		config, err := o.RegistryConfig(o.Context())
		require.NoError(o, err)
		if config.Status.ObservedGeneration != config.Generation {
			continue
		}
		if degraded = sandbox.Condition(config, "Degraded").Status == operatorv1.ConditionTrue; degraded {
			return true
		}
		if sandbox.Condition(config, "Removed").Status == operatorv1.ConditionTrue && config.Status.Storage.ManagementState == "" {
			return false
		}
	}
	return false
}
