package azure

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/hosted-registry/hosted-registry/internal/storage"
)

// maxResponse is several times the largest page that is asked for.
const maxResponse = 16 << 20

func newHTTPClient(roots *x509.CertPool) *http.Client {
	return &http.Client{
		Timeout: time.Minute,
		// Tokens and signatures are for the host that was asked.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: storage.Bounded(maxResponse, &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: 10 * time.Second,
			IdleConnTimeout:     time.Minute,
			MaxIdleConnsPerHost: purgeWorkers + 1,
		}),
	}
}

// options retry briefly, since the caller comes back anyway. A longer Retry-After ends the call.
func (c *Client) options() policy.ClientOptions {
	return policy.ClientOptions{Transport: c.http, Retry: policy.RetryOptions{MaxRetries: 2, RetryDelay: 200 * time.Millisecond, MaxRetryDelay: 5 * time.Second}}
}

func (c *Client) pipeline(perTry ...policy.Policy) runtime.Pipeline {
	return runtime.NewPipeline("hosted-registry", "v1", runtime.PipelineOptions{PerRetry: perTry}, new(c.options()))
}

// once is for a call whose refusal must prove that it did nothing.
func once(ctx context.Context) context.Context {
	return policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1})
}

// patiently is for a purge, which is to slow down rather than stop when it is throttled.
func patiently(ctx context.Context) context.Context {
	return policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: 7, RetryDelay: 100 * time.Millisecond, MaxRetryDelay: 30 * time.Second})
}

// deleteTimeout bounds a Delete, whose context never ends.
const deleteTimeout = time.Minute
