package fleet

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// unstreamedServer is an API server without streaming lists. It has one MachineHealthCheck.
type unstreamedServer struct{ client.WithWatch }

func (unstreamedServer) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return nil
}

func (unstreamedServer) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if checks, is := list.(*unstructured.UnstructuredList); is && checks.GetKind() == "MachineHealthCheckList" {
		checks.Items = make([]unstructured.Unstructured, 1)
		return checks.Items[0].UnmarshalJSON([]byte(`{"apiVersion": "` + clusterv1.GroupVersion.String() + `", "kind": "MachineHealthCheck", "metadata": {"namespace": "a", "name": "mhc"},
			"spec": {"clusterName": "cluster", "checks": {"unhealthyExpressions": [{"expression": "true", "message": "Broken"}]}}}`))
	}
	return nil
}

func (unstreamedServer) Watch(_ context.Context, _ client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	if (&client.ListOptions{}).ApplyOptions(options).AsListOptions().SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("this server does not stream lists")
	}
	return watch.NewFake(), nil
}

func TestACheckKeepsItsExpressionsWhereListsAreNotStreamed(t *testing.T) {
	f := New(unstreamedServer{}, unstreamedServer{}, "", true)
	if err := f.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	snapshot, _, err := f.Gather(t.Context(), types.NamespacedName{Namespace: "a", Name: "cluster"})
	if err != nil {
		t.Fatal(err)
	}
	if got := snapshot.Expressions["mhc"]; len(got) != 1 || got[0].Message != "Broken" {
		t.Errorf("the check has the expressions %v, want the one that is stored", got)
	}
}
