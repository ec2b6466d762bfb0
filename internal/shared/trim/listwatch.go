package trim

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Source returns one that never holds more than a page of untrimmed objects, and whose
// first list is never stale: a new leader must see all that the old one wrote. An informer repeats the transform on what is listed.
func Source(source *cache.ListWatch, transform cache.TransformFunc) *cache.ListWatch {
	return &cache.ListWatch{
		WatchFuncWithContext: source.WatchFuncWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion == "0" {
				options.ResourceVersion = ""
			}
			page, err := source.ListWithContextFunc(ctx, options)
			if err != nil {
				return nil, err
			}
			return page, meta.EachListItem(page, func(item runtime.Object) error {
				_, err := transform(item)
				return err
			})
		},
	}
}

// Informer returns one that caches the trimmed objects of a Source.
func Informer(source *cache.ListWatch, example runtime.Object, indexers cache.Indexers, transform cache.TransformFunc) cache.SharedIndexInformer {
	return newInformer(Source(source, transform), example, indexers, transform)
}

// PagedInformer is an Informer that fills itself from pages. Streaming thousands of small objects takes twice as long.
func PagedInformer(source *cache.ListWatch, example runtime.Object, indexers cache.Indexers, transform cache.TransformFunc) cache.SharedIndexInformer {
	return newInformer(unstreamed{Source(source, transform)}, example, indexers, transform)
}

type unstreamed struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported is asked by the reflector.
func (unstreamed) IsWatchListSemanticsUnSupported() bool { return true }

func newInformer(source cache.ListerWatcher, example runtime.Object, indexers cache.Indexers, transform cache.TransformFunc) cache.SharedIndexInformer {
	informer := cache.NewSharedIndexInformer(source, example, 0, indexers)
	// It fails only on an informer that has started.
	_ = informer.SetTransform(transform)
	return informer
}

// With turns a function that trims in place into an informer's transform.
func With[T any](trim func(T)) cache.TransformFunc {
	return func(object any) (any, error) {
		if typed, ok := object.(T); ok {
			trim(typed)
		}
		return object, nil
	}
}
