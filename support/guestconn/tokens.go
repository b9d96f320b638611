package guestconn

import (
	"context"
	"crypto/sha256"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

// acceptanceLifetime bounds how long a new signing key, which no watch reports, goes unnoticed by a pass.
const acceptanceLifetime = time.Minute

// acceptance is the guest's yes to a token.
type acceptance struct {
	token [sha256.Size]byte
	until time.Time
}

// Accepts reports whether the guest takes a bearer token. Unlike a TokenReview, it is a read.
// A yes stands for a minute, or until the guest comes or goes or a watched object changes in it.
func (c *Conn) Accepts(ctx context.Context, token string) (bool, error) {
	hash, answer := sha256.Sum256([]byte(token)), &acceptance{}
	c.mu.Lock()
	stands := c.accepted != nil && c.accepted.token == hash && time.Now().Before(c.accepted.until)
	if !stands {
		// A change during the request drops this, and the answer with it.
		c.accepted = answer
	}
	c.mu.Unlock()
	if stands {
		return true, nil
	}

	// On the guest's own connection, the client certificate would be accepted instead. A second one is too large to keep.
	config := rest.AnonymousClientConfig(c.config)
	// HTTP/2's timers would hold on to it for a while after it is closed.
	config.NextProtos = []string{"http/1.1"}
	anonymous, err := newTransport(config)
	if err != nil {
		return false, err
	}
	status, err := c.get(ctx, c.wrap(anonymous), "/api", func(request *http.Request) {
		request.Header.Set("Authorization", "Bearer "+token)
		request.Close = true
	})
	if err != nil || status != http.StatusOK && status != http.StatusForbidden {
		// A server in trouble is no reason to replace a token, and none to stop asking.
		return err == nil && status != http.StatusUnauthorized, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	*answer = acceptance{hash, time.Now().Add(acceptanceLifetime)}
	return true, nil
}
