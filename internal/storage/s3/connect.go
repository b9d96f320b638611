package s3

import (
	"strings"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
	"github.com/hosted-registry/hosted-registry/internal/storage"
)

// Client reaches S3 stores with one set of credentials.
type Client struct {
	Access
	// Profile is those credentials as the file that the registry reads.
	Profile []byte
}

// Connect reads the credentials, without contacting a store.
func Connect(access storage.Access) (*Client, error) {
	secret := access.Secret
	c := &Client{Access: Access{Token: access.Token, RootCAs: access.RootCAs, Endpoints: platformEndpoints(access.Platform)}}
	keys := [2]string{"aws_access_key_id", "aws_secret_access_key"}
	if secret.FromUser {
		keys = [2]string{"REGISTRY_STORAGE_S3_ACCESSKEY", "REGISTRY_STORAGE_S3_SECRETKEY"}
	}
	var err error
	source := "keys " + keys[0] + " and " + keys[1]
	if profile := secret.Data["credentials"]; !secret.FromUser && len(profile) > 0 {
		source = "key credentials"
		c.Credentials, err = ParseProfile(profile)
		c.Profile = []byte(strings.TrimPrefix(string(profile), "\ufeff"))
	} else {
		c.Credentials, err = StaticKeys(string(secret.Data[keys[0]]), string(secret.Data[keys[1]]), "")
		c.Profile = c.Credentials.Profile()
	}
	if err != nil {
		return nil, secret.Invalid(source, err)
	}
	return c, nil
}

// Open implements storage.Client.
func (c *Client) Open(at v1alpha1.Location) (storage.Store, error) { return Open(at, c.Access), nil }

// Endpoints are a cluster's own, such as private ones. An empty one means the cloud's.
type Endpoints struct {
	STS string
	// S3 is for buckets in Region that name no endpoint.
	S3, Region string
}

// platformEndpoints returns none off AWS.
func platformEndpoints(platform configv1.PlatformStatus) (endpoints Endpoints) {
	if platform.AWS == nil {
		return endpoints
	}
	endpoints.Region = platform.AWS.Region
	for _, endpoint := range platform.AWS.ServiceEndpoints {
		switch endpoint.Name {
		case "sts":
			endpoints.STS = endpoint.URL
		case "s3":
			endpoints.S3 = endpoint.URL
		}
	}
	return endpoints
}
