package storage

import (
	"slices"
	"strings"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
)

// Marks are what a bucket's name and tags say of the registry that made it.
type Marks struct {
	// Cluster has the IDs that the tags give, and the holders as KnownHolders.
	Cluster
	// Owners are all the infrastructure names that the tags give.
	Owners []string
	// NamedLikeRegistry is true if its name, or its Name tag, is of the kind that registry operators give.
	NamedLikeRegistry bool
}

// ReadMarks takes a location's tags, or nil if they cannot be read.
func ReadMarks(at v1alpha1.Location, tags map[string]string) Marks {
	m := Marks{
		Cluster: Cluster{ID: tags[clusterIDTag], KnownHolders: Cluster{}.HeldBy(tags)},
		NamedLikeRegistry: strings.Contains(at.Name, "-image-registry") || strings.HasSuffix(tags[nameTag], "-image-registry") ||
			at.Kind == v1alpha1.KindStorageAccount && strings.HasPrefix(at.Name, azureAccountPrefix),
	}
	for key, value := range tags {
		if infraID, ok := strings.CutPrefix(key, infraTagPrefix); ok && value == "owned" {
			m.Owners = append(m.Owners, infraID)
		}
	}
	// OpenShift's operator adds its tag to a bucket that it only found, so the name says which cluster made it.
	slices.Sort(m.Owners)
	for _, infraID := range m.Owners {
		if named := (Cluster{ID: m.ID, InfraID: infraID}).HasDefaultName(at); named || m.InfraID == "" {
			m.InfraID, m.NamedLikeRegistry = infraID, m.NamedLikeRegistry || named
		}
	}
	return m
}
