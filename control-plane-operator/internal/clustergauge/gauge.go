// Package clustergauge exports gauges whose series belong to one hosted cluster, and go with it.
package clustergauge

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// all is complete once packages are initialized.
var all []*Gauge

// Gauge is a metric with the label hosted_namespace.
type Gauge struct {
	desc *prometheus.Desc

	mu sync.Mutex
	// By namespace, since a second HostedControlPlane in one would repeat a series, and fail the whole scrape.
	clusters map[string]cluster
}

type cluster struct {
	name string
	// samples are a fraction of the size of the series that each scrape makes of them.
	samples []Sample
}

// New registers a gauge that has some more labels. It is for initializing a package's variables.
func New(name, help string, labels ...string) *Gauge {
	g := &Gauge{desc: prometheus.NewDesc(name, help, append([]string{"hosted_namespace"}, labels...), nil), clusters: map[string]cluster{}}
	metrics.Registry.MustRegister(g)
	all = append(all, g)
	return g
}

// Forget drops a cluster from every gauge.
func Forget(hcp types.NamespacedName) {
	for _, g := range all {
		g.Drop(hcp)
	}
}

// Set replaces all of a cluster's series, so a label that changes its value leaves none behind.
func (g *Gauge) Set(hcp types.NamespacedName, samples ...Sample) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.clusters[hcp.Namespace] = cluster{hcp.Name, samples}
}

// Drop removes a cluster's series, but not those of its successor in the namespace.
func (g *Gauge) Drop(hcp types.NamespacedName) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.clusters[hcp.Namespace].name == hcp.Name {
		delete(g.clusters, hcp.Namespace)
	}
}

// Describe is for prometheus.Collector.
func (g *Gauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

// Collect is for prometheus.Collector.
func (g *Gauge) Collect(out chan<- prometheus.Metric) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for namespace, c := range g.clusters {
		for _, s := range c.samples {
			out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, s.value, append([]string{namespace}, s.labels...)...)
		}
	}
}

// Sample is a series' value, and those of its labels. No label's may be a tenant's choice of text.
type Sample struct {
	value  float64
	labels []string
}

// Count is a sample of a whole number.
func Count(n int64, labels ...string) Sample { return Sample{float64(n), labels} }

// Time is a sample in Unix seconds.
func Time(t time.Time, labels ...string) Sample { return Count(t.Unix(), labels...) }

// Bool is a sample of 1 or 0.
func Bool(on bool, labels ...string) Sample {
	if on {
		return Count(1, labels...)
	}
	return Count(0, labels...)
}
