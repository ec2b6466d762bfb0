package fleet

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const installInterval = 5 * time.Second

func notInstalled(err error) bool {
	return meta.IsNoMatchError(err) || apierrors.IsNotFound(err)
}

// optional returns a source that is empty while its CRD is not installed, and takes that up when it comes. It cannot be streamed.
// It keeps in missing whether that is so.
func optional(source *cache.ListWatch, missing *atomic.Bool) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := source.ListWithContextFunc(ctx, options)
			if missing.Store(notInstalled(err)); notInstalled(err) {
				return list, nil
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (changes watch.Interface, err error) {
			missed := false
			_ = wait.PollUntilContextCancel(ctx, installInterval, true, func(ctx context.Context) (bool, error) {
				changes, err = source.WatchFuncWithContext(ctx, options)
				missing.Store(notInstalled(err))
				missed = missed || notInstalled(err)
				return !notInstalled(err), nil
			})
			if missed && err == nil {
				// This has the informer list again.
				changes.Stop()
				return nil, apierrors.NewResourceExpired("the CRD has been installed")
			}
			return changes, err
		},
	}
}
