package storage

import "net/http"

// Bounded cuts off answers after a number of bytes, for SDKs that would read them to their end.
func Bounded(limit int64, next http.RoundTripper) http.RoundTripper { return bounded{limit, next} }

type bounded struct {
	limit int64
	next  http.RoundTripper
}

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, b.limit)
	}
	return response, err
}
