package azure

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/hosted-registry/hosted-registry/internal/storage"
)

const userKey = "REGISTRY_STORAGE_AZURE_ACCOUNTKEY"

// Credentials are what a Secret says.
type Credentials struct {
	// AccountKey is an admin's. With it, nothing else is set.
	AccountKey string

	TenantID, ClientID string
	// federated is true if the cluster's pods sign in with their service accounts' tokens.
	federated bool
	// Managed is true if the operator signs in as its pod's managed identity, whatever the Secret says.
	Managed bool
	// Scope is the subscription and resource group, as a Location has them.
	Scope string

	clientSecret, region string
}

func readCredentials(access storage.Access) (Credentials, error) {
	secret := access.Secret
	if secret.FromUser {
		// base64 wraps its output at 76 characters, and a key has 88.
		key := strings.Join(strings.Fields(secret.Value(userKey)), "")
		if raw, err := base64.StdEncoding.DecodeString(key); err != nil || len(raw) == 0 {
			return Credentials{}, secret.Invalid(userKey, errors.New("it must be a storage account's access key; delete the Secret to use the cluster's credentials"))
		}
		return Credentials{AccountKey: key}, nil
	}

	subscription, group := secret.Value("azure_subscription_id"), secret.Value("azure_resourcegroup")
	if platform := access.Platform.Azure; platform != nil {
		group = cmp.Or(group, platform.ResourceGroupName)
	}
	tokenFile := secret.Value("azure_federated_token_file")
	c := Credentials{
		TenantID: secret.Value("azure_tenant_id"), ClientID: secret.Value("azure_client_id"),
		federated: tokenFile != "", Managed: access.IdentityFile != "",
		// Azure ignores the case of both.
		Scope:        strings.ToLower(subscription + "/" + group),
		clientSecret: secret.Value("azure_client_secret"), region: secret.Value("azure_region"),
	}
	switch {
	case !storage.IsAzureName(subscription), !storage.IsAzureName(group):
		return Credentials{}, secret.Invalid("azure_subscription_id and azure_resourcegroup", errors.New("they must name a subscription and a resource group"))
	case c.federated && tokenFile != storage.TokenFile:
		return Credentials{}, secret.Invalid("azure_federated_token_file", fmt.Errorf("it must be %s", storage.TokenFile))
	case c.Managed && !c.federated:
	case !storage.IsAzureName(c.TenantID), !storage.IsAzureName(c.ClientID):
		return Credentials{}, secret.Invalid("azure_tenant_id and azure_client_id", errors.New("they must name a tenant and a client"))
	case c.clientSecret == "" && !c.federated:
		return Credentials{}, secret.Invalid("azure_client_secret or azure_federated_token_file", errors.New("one must be set"))
	}
	return c, nil
}
