package storage

import (
	"context"
	"time"

	"github.com/hosted-registry/hosted-registry/api/v1alpha1"
)

// Surveyor is a Client that can also find what it was not told of.
type Surveyor interface {
	Client
	// List returns the buckets that the credentials can see, and what holds them. The
	// location has no name, and says which provider, region, endpoint or scope to ask.
	List(ctx context.Context, in v1alpha1.Location) ([]Listed, error)
}

// Listed is one thing that a Surveyor found.
type Listed struct {
	v1alpha1.Location
	// Created is zero if the store does not say.
	Created time.Time
}

// Object is one current object in a bucket.
type Object struct {
	Size    int64
	Written time.Time
}

// Walker is a Store that holds objects.
type Walker interface {
	// Walk visits each object until visit returns false.
	Walk(ctx context.Context, visit func(Object) bool) error
}

// Usage is what a bucket holds, leaving out old versions.
type Usage struct {
	Objects    int64     `json:"objects"`
	Bytes      int64     `json:"bytes"`
	FirstWrite time.Time `json:"firstWrite,omitzero"`
	LastWrite  time.Time `json:"lastWrite,omitzero"`
	// Partial is true if there is more than was counted.
	Partial bool `json:"partial,omitempty"`
}

// Measure counts up to a number of objects.
func Measure(ctx context.Context, bucket Walker, limit int64) (u Usage, err error) {
	err = bucket.Walk(ctx, func(o Object) bool {
		if u.Partial = u.Objects >= limit; u.Partial {
			return false
		}
		u.Objects, u.Bytes = u.Objects+1, u.Bytes+o.Size
		if o.Written.After(u.LastWrite) {
			u.LastWrite = o.Written
		}
		if u.FirstWrite.IsZero() || o.Written.Before(u.FirstWrite) {
			u.FirstWrite = o.Written
		}
		return true
	})
	return u, err
}
