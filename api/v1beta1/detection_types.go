package v1beta1

// TimeoutClock tells what restarts a condition's timeout.
// +kubebuilder:validation:Enum=PerStatus;Continuous
type TimeoutClock string

// The timeout clocks.
const (
	ClockPerStatus  TimeoutClock = "PerStatus"
	ClockContinuous TimeoutClock = "Continuous"
)

// StartupEnd is the moment at which a Machine stops starting.
// +kubebuilder:validation:Enum=NodeRegistered;NodeReady
type StartupEnd string

// The ends of startup.
const (
	StartupEndsAtNodeRegistered StartupEnd = "NodeRegistered"
	StartupEndsAtNodeReady      StartupEnd = "NodeReady"
)

// Detection refines when a Machine counts as failed.
type Detection struct {
	// timeoutClock is PerStatus (default), or Continuous to keep the clock running while a
	// condition moves between listed statuses.
	// +optional
	TimeoutClock TimeoutClock `json:"timeoutClock,omitempty"`

	// startupEndsAt is NodeRegistered (default), or NodeReady to keep a Node that has never
	// been Ready under the startup timeout.
	// +optional
	StartupEndsAt StartupEnd `json:"startupEndsAt,omitempty"`

	// nodeDeletedGraceSeconds is the time that a deleted Node has to register again.
	// +optional
	// +kubebuilder:validation:Minimum=0
	NodeDeletedGraceSeconds int32 `json:"nodeDeletedGraceSeconds,omitempty"`

	// updateGraceSeconds holds the repair of a Machine that has been Updating=True for less than this.
	// It begins again when a pause of the Cluster ends.
	// +optional
	// +kubebuilder:validation:Minimum=0
	UpdateGraceSeconds int32 `json:"updateGraceSeconds,omitempty"`

	// provisioningTimeoutSeconds is the time that a Machine has until its infrastructure is ready. The startup timeout begins after that.
	// +optional
	// +kubebuilder:validation:Minimum=1
	ProvisioningTimeoutSeconds int32 `json:"provisioningTimeoutSeconds,omitempty"`

	// flapping fails a Machine whose Node keeps turning unhealthy, each time for less than the timeout.
	// +optional
	Flapping *Flapping `json:"flapping,omitempty"`

	// unhealthyNodeTaints fail a Machine whose Node keeps one of them for too long.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +kubebuilder:validation:MaxItems=10
	UnhealthyNodeTaints *[]UnhealthyNodeTaint `json:"unhealthyNodeTaints,omitempty"` // a pointer, so that Detection can still be compared

	// nodeDeletingTimeoutSeconds fails a Machine whose Node stays in deletion for so long.
	// +optional
	// +kubebuilder:validation:Minimum=1
	NodeDeletingTimeoutSeconds int32 `json:"nodeDeletingTimeoutSeconds,omitempty"`

	// plannedWork holds the repair of a Machine whose Node is being worked on.
	// +optional
	PlannedWork *PlannedWork `json:"plannedWork,omitempty"`
}

// Flapping fails a Machine, at a moment when a listed Node condition is unhealthy, once that has turned unhealthy too often.
type Flapping struct {
	// failures is how often.
	// +required
	// +kubebuilder:validation:Minimum=2
	// +kubebuilder:validation:Maximum=50
	Failures int32 `json:"failures"`

	// withinSeconds is the window in which they are counted.
	// +required
	// +kubebuilder:validation:Minimum=1
	WithinSeconds int32 `json:"withinSeconds"`
}

// Key is that of a taint or an annotation.
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[a-zA-Z0-9]([-._a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$`
type Key string

// UnhealthyNodeTaint is a taint that a working Node does not keep.
type UnhealthyNodeTaint struct {
	// key names the taint, whatever its value and effect.
	// +required
	Key Key `json:"key"`

	// timeoutSeconds runs from when the taint is first seen.
	// +required
	// +kubebuilder:validation:Minimum=0
	TimeoutSeconds int32 `json:"timeoutSeconds"`
}

// PlannedWork names what a tool puts on a Node before it takes that down.
// +kubebuilder:validation:XValidation:rule="has(self.nodeAnnotations) && size(self.nodeAnnotations) > 0 || has(self.nodeTaints) && size(self.nodeTaints) > 0",message="name a key in nodeAnnotations or nodeTaints"
type PlannedWork struct {
	// nodeAnnotations are keys, whatever their values.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=10
	NodeAnnotations []Key `json:"nodeAnnotations,omitempty"`

	// nodeTaints are keys, whatever their values and effects.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=10
	NodeTaints []Key `json:"nodeTaints,omitempty"`

	// graceSeconds ends the hold this long after the annotation or taint was first seen, even if that stays.
	// +required
	// +kubebuilder:validation:Minimum=1
	GraceSeconds int32 `json:"graceSeconds"`
}
