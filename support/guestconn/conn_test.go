package guestconn_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hosted-registry/hosted-registry/support/guestconn"
	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

var guest *sandbox.Cluster

func TestMain(m *testing.M) {
	sandbox.TestMain(m, func(ctx context.Context, s *sandbox.Sandbox) (err error) {
		guest, err = s.StartCluster(ctx, "guest")
		return err
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestAYesToATokenStandsUntilTheGuestChanges(t *testing.T) {
	ctx, hcp := t.Context(), types.NamespacedName{Namespace: "clusters-a", Name: "a"}
	account := &corev1.ServiceAccount{ObjectMeta: sandbox.In("default", "operator")}
	var asked atomic.Int32
	changes := make(chan struct{}, 10)
	pool := guestconn.NewPool(guestconn.Options{
		Scheme: sandbox.Scheme(), Watched: []client.Object{account.DeepCopy()},
		Changed: func(types.NamespacedName) { changes <- struct{}{} },
		Wrap: func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				if request.URL.Path == "/api" {
					asked.Add(1)
				}
				return next.RoundTrip(request)
			})
		},
	})
	awaitChange := func(what string) {
		select {
		case <-changes:
		case <-time.After(time.Minute):
			require.Fail(t, "nothing told of "+what)
		}
	}
	conn, err := pool.Get(hcp, guest.Kubeconfig("admin"))
	require.NoError(t, err)
	defer pool.Drop(hcp)
	awaitChange("the guest's coming")
	awaitChange("the watch's start")
	require.NoError(t, conn.Health())

	require.NoError(t, conn.Client.Create(ctx, account))
	awaitChange("the new account")
	request := &authenticationv1.TokenRequest{}
	require.NoError(t, conn.Client.SubResource("token").Create(ctx, account, request))
	check := func(token string, want bool, wantAsked int32) {
		t.Helper()
		accepted, err := conn.Accepts(ctx, token)
		require.NoError(t, err)
		require.Equal(t, want, accepted)
		require.Equal(t, wantAsked, asked.Load())
	}
	check(request.Status.Token, true, 1)
	check(request.Status.Token, true, 1)

	require.NoError(t, guest.Patch(ctx, account, `{"metadata":{"labels":{"a":"b"}}}`))
	awaitChange("the edit")
	check(request.Status.Token, true, 2)

	// Neither the last yes nor the administrator's certificate vouches for another token.
	check("forged", false, 3)
	check("forged", false, 4)
}
