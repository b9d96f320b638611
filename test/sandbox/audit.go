package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
)

var (
	operatorUsers = []string{accountUser(v1alpha1.ModeCompanion), accountUser(v1alpha1.ModeOwner)}
	writeVerbs    = []string{"create", "update", "patch", "delete", "deletecollection"}
)

func auditPolicy(readers []string) []byte {
	return must(json.Marshal(auditv1.Policy{
		TypeMeta:   metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Policy"},
		OmitStages: []auditv1.Stage{auditv1.StageRequestReceived},
		Rules: []auditv1.PolicyRule{
			{Level: auditv1.LevelNone, Users: []string{"system:apiserver", "system:admin"}},
			{Level: auditv1.LevelMetadata, Verbs: writeVerbs},
			{Level: auditv1.LevelMetadata, Users: slices.Concat(operatorUsers, readers)},
		},
	}))
}

// auditEvent is the little of an auditv1.Event that is looked at. The whole of it takes far longer to read.
type auditEvent struct {
	Verb, RequestURI string
	User             struct{ Username string }
	ObjectRef        struct{ APIGroup, Resource, Subresource, Name string }
	Annotations      struct {
		Decision string `json:"authorization.k8s.io/decision"`
	}
}

func (c *Cluster) auditLog() string { return filepath.Join(c.sandbox.Dir, c.Name, "audit.log") }

// audited returns the requests so far, but for those with some verbs.
func (c *Cluster) audited(except ...string) ([]auditEvent, error) {
	data, err := os.ReadFile(c.auditLog())
	if err != nil {
		return nil, err
	}
	var events []auditEvent
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		if slices.ContainsFunc(except, func(verb string) bool { return bytes.Contains(line, []byte(`"verb":"`+verb+`"`)) }) {
			continue
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("read the audit log: %w", err)
		}
		events = append(events, event)
	}
	return events, nil
}

// Writes lists every write that a user has asked of the API server, apart from those to leases.
func (c *Cluster) Writes(user string) ([]string, error) {
	return c.requests(user, "get", "list", "watch")
}

// Reads does the same for the reads of a user in AuditReadsOf. A watch counts when it starts and when it ends.
func (c *Cluster) Reads(user string) ([]string, error) { return c.requests(user, writeVerbs...) }

func (c *Cluster) requests(user string, except ...string) (requests []string, _ error) {
	events, err := c.audited(except...)
	for _, event := range events {
		name := event.User.Username
		if slices.Contains(operatorUsers, name) {
			name = ManagementUser
		}
		if name == user && event.ObjectRef.Resource != "leases" {
			requests = append(requests, event.Verb+" "+event.RequestURI)
		}
	}
	return requests, err
}
