package main

// fault is a mistake that a change could make: wrong in the place of right, which a file has once.
type fault struct {
	name, file, right, wrong string
	suite                    suite
}

const (
	simulation  suite = "./test/simulation -run Promise -histories=800 -until-broken -examples=0"
	scripts     suite = "./test/simulation -run DuringASlowCall|TestARequest"
	fleets      suite = "./test/simulation -run Promise -first=1000000000 -histories=100 -until-broken -examples=0"
	fleetSlots  suite = "./test/simulation -run Fleet"
	defaults    suite = "./internal/shared/frpol"
	inheriting  suite = "-short ./test/fleet"
	fakeClock   suite = "-short ./test/envtest"
	links       suite = "./internal/operator/connection"
	applier     suite = "./pkg/remediation"
	leases      suite = "./internal/operator/lease"
	forecasts   suite = "./internal/shared/live"
	passes      suite = "./internal/operator/reconciler"
	expressions suite = "-short ./test/envtest -run Expression"
	pruning     suite = "-short ./test/envtest -run Pruning"
	protections suite = "-short ./test/envtest -run TestWhatKeepsACluster"
	// These need the API server, and are slow to fail, so each names its tests.
	lateEdits suite = "./test/envtest -run TestAPauseThatOurCacheHasMissed"
	slowCalls suite = "./test/envtest -run DuringASlowCall"
	noRecords suite = "./test/envtest -run TestASlotIsFreeOnlyOnce"
	staleNode suite = "./test/envtest -run TestCorrection1Nothing"

	stages     = "pkg/healthcheck/internal/"
	fleetLimit = "internal/shared/fleetlimit/"
	guardReads = "internal/operator/reconciler/guard_reads.go"
)

var faults = []fault{
	{"input: skip-remediation is ignored", stages + "input/machine.go", "{clusterv1.MachineSkipRemediationAnnotation, clusterv1.PausedAnnotation}", "{clusterv1.PausedAnnotation}", simulation},
	{"input: a check's pause is ignored", stages + "input/healthcheck.go", "return !h.Paused && !h.Observes()", "return !h.Observes()", simulation},
	{"input: another cluster is taken for ours", stages + "input/workload.go", "case slices.Contains(known, view.ClusterUID):", "case len(known) > 0:", simulation},
	{"input: another host's Node is taken for ours", stages + "input/workload.go", "(ofAnotherHost(named, machine) || Awaits", "(false || Awaits", fakeClock},
	{"input: the lowest priority wins", stages + "input/policies.go", "cmp.Compare(b.Spec.Priority, a.Spec.Priority)", "cmp.Compare(a.Spec.Priority, b.Spec.Priority)", simulation},

	{"check: a timeout ends 5 s early", stages + "check/checks.go", "since, since.Add(timeout)", "since, since.Add(timeout-5*time.Second)", simulation},
	{"check: a Node's clock is trusted", stages + "check/clock.go", "return timers.Start(transition.At)", "return transition.To.Changed", simulation},
	{"check: a timer is lost at a restart", stages + "check/timers.go", "began, seen.Since, seen.Restamped, seen.Inherited = stored.Began(), stored.Since, stored.Restamped, stored.Inherited", "", fakeClock},
	{"check: a timer runs while nobody watches", stages + "check/timers.go", "const quickRestart = 20 * time.Second", "const quickRestart = 20 * time.Hour", fakeClock},
	{"check: a deleted Node has no grace", stages + "check/node_deleted.go", "grace > 0 {", "grace < 0 {", simulation},

	{"verdict: the breaker is off by one", stages + "verdict/breaker.go", "|| b.Unhealthy() > b.Max", "|| b.Unhealthy() > b.Max+1", simulation},
	{"verdict: a failed Node does not count without a nodeRef", stages + "verdict/machine.go", "a.UnhealthyWithoutNodeRef &&", "false &&", fakeClock},
	{"verdict: the first check alone finds an outage", stages + "verdict/machine.go", "!chosen(h) || !h.Acts() && someAct && input.NodeIsReady(m.Node)", "h != m.HealthChecks[0] && someAct", fakeClock},
	{"verdict: a pause hides an outage", stages + "verdict/machine.go", "someAct && input.NodeIsReady(m.Node)", "someAct", fakeClock},
	{"verdict: the breaker holds one Machine too soon", stages + "verdict/breaker.go", "|| b.Unhealthy() > b.Max", "|| b.Unhealthy() >= b.Max", simulation},
	{"verdict: a zone needs one Machine more", stages + "verdict/outage.go", "domain.Unhealthy < max(", "domain.Unhealthy <= max(", simulation},
	{"verdict: the check that fails first repairs", stages + "verdict/steps.go", "cmp.Or(first(keepsPolicy),", "cmp.Or(first(failed), first(keepsPolicy),", simulation},
	{"verdict: no cooldown after a lost connection", stages + "verdict/cooldown.go", `return "the connection returned"`, "", fakeClock},

	{"repair: a step times out at half its time", stages + "step/place.go", "return timers.Seconds(l.Steps[last].TimeoutSeconds)", "return timers.Seconds(l.Steps[last].TimeoutSeconds / 2)", simulation},
	{"repair: a recovered Machine keeps its mark", stages + "repair/withdraw.go", "r.Unmark, r.Withdrawn = true, why", "r.Withdrawn = why", simulation},
	{"repair: the retry limit is off by one", stages + "repair/relapse.go", "inARow >= retry.Limit", "inARow > retry.Limit", fakeClock},
	{"repair: a refused mark keeps its slot", stages + "repair/slot.go", "case m.MarkIsRefused():", "case false:", fakeClock},
	{"repair: pruning frees the slot of a deleted request", stages + "repair/prune.go", "until = r.FinishedAt.Add(LingeringTime)", "until = r.FinishedAt.Time", pruning},
	{"repair: requests are repeated without a wait", stages + "repair/repeat.go", "firstRepeatAfter = 30 * time.Second", "firstRepeatAfter = 0 * time.Second", simulation},

	{"hold: maxInFlight is off by one", stages + "hold/max_in_flight.go", "len(rivals) < slots.limit ||", "len(rivals) <= slots.limit ||", simulation},
	{"hold: a pool's pause is ignored", stages + "hold/paused.go", "if in.Cluster.Snapshot.Pools[ref].Paused {", "if false {", simulation},
	{"hold: every pool is taken to be paused", stages + "hold/paused.go", "if in.Cluster.Snapshot.Pools[ref].Paused {", "if true {", simulation},
	{"hold: a status from before a pause is trusted", stages + "hold/stale_status.go", "catchUpTime = time.Minute", "catchUpTime = 0", fakeClock},
	{"hold: maxInFlight keeps a slot unused", stages + "hold/under_way.go", "return max(limit, 1)", "return max(limit-1, 1)", simulation},
	{"hold: a Cluster's annotation is ignored", stages + "hold/paused.go", "if !in.Cluster.Annotated {", "if true {", simulation},
	{"hold: two control-plane Machines are rebooted", stages + "hold/control_plane.go", "if other != in.Machine.Name {", "if false {", fakeClock},

	{"check: an expression takes a doubt for a no", stages + "check/facts.go", "case f.Status == Skipped || f.Status == Unknown:\n\t\treturn expression.Doubt", "case f.Status == Skipped || f.Status == Unknown:\n\t\treturn expression.No", expressions},
	{"check: an expression trusts a corrected time", stages + "check/facts.go", "case f.corrected:", "case false:", expressions},
	{"check: an expression's timer is not stored", stages + "check/expressions.go", "return append(results, facts.timers()...)", "return results", expressions},
	{"check: an expression reads a Node that has not started", stages + "check/expressions.go", "if entry.NamesNode && !f.in.nodeConditionsCount() {", "if entry.NamesNode && f.in.Machine.Node == nil {", expressions},
	{"plan: an expression that turns false wakes nobody", stages + "plan/plan.go", "consider(m.Assessments[j].Changes)", "", expressions},
	{"render: a policy does not keep its claim from lapsing", stages + "render/protection.go", "policy.Spec.WhenOperatorDown == v1beta1.WhenDownHandBack", "policy.Spec.WhenOperatorDown != v1beta1.WhenDownHold", protections},
	{"render: a Machine that waits for a person is handed back", stages + "render/protection.go", "if held.Rule.NeedsPerson && !held.Rule.BuiltInToo && ", "if false && ", protections},

	{"rules: the last rule that matches wins", stages + "verdict/rule.go", "first = min(first, placeOf(policy, cause.Cause()))", "first = placeOf(policy, cause.Cause())", fakeClock},
	{"rules: a repair gets no rule's steps", stages + "verdict/steps.go", "stepsAt(inForce, placeFor(m, inForce))", "stepsAt(inForce, noPlace)", simulation},
	{"rules: a part of a reason matches", "internal/shared/rpol/rpol.go", "slices.Equal(pattern.FindStringIndex(reason), []int{0, len(reason)})", "pattern.MatchString(reason)", fakeClock},
	{"reportOnly: the cause fails its Machine", stages + "check/report_only.go", "&& rules[i].ReportOnly {", "&& false {", simulation},
	{"reportOnly: the time that was reported counts", stages + "check/timers.go", "case stored.Reported && stored.Shows(state):", "case false:", fakeClock},
	{"approval: nobody is waited for", stages + "step/approval.go", "return Observation{Progress: Waiting}", "return Observation{Progress: Approved}", simulation},
	{"approval: an early one counts", stages + "render/machine.go", " && (r.State != repair.Begun || !r.Record.Step().RequestedAt.Time.IsZero()):", ":", fakeClock},
	{"approval: a refusal times out", stages + "repair/state.go", " || seen.Progress == step.Refused:", ":", fakeClock},
	{"approval: one that times out is as good as any", stages + "step/approval.go", "case step.TimeoutSeconds == 0:", "case true:", fakeClock},
	{"approval: the wait has a slot", stages + "step/approval.go", "TakesSlot(*input.Machine) bool { return false }", "TakesSlot(*input.Machine) bool { return true }", fakeClock},
	{"approval: that of a reboot serves a deletion", stages + "step/approval.go", " && recorded.FollowedBy == l.askedAbout(place)", "", simulation},
	{"approval: it outlasts a withdrawal", stages + "step/place.go", " && !asksAgain(recorded, l.Steps[last])", "", simulation},
	{"approval: it goes with its policy", stages + "repair/state.go", "case approvalIsLost(r):", "case false:", fakeClock},
	{"limit: a step is had once too often", stages + "step/limit.go", "count >= max(", "count > max(", simulation},
	{"limit: a relapse that will escalate stops its pool", stages + "repair/relapse.go", "&& m.Steps.Escalates(", "&& false && m.Steps.Escalates(", fakeClock},
	{"limit: pruning forgets what counts", stages + "repair/prune.go", " || !h.cluster.Reached(h.countsForOthersUntil(r))", "", fakeClock},
	{"retry: pruning forgets what counts", stages + "repair/prune.go", " || counted().Has(r)", " || counted().Has(nil)", fakeClock},
	{"limit: pruning forgets a step's count", stages + "repair/prune.go", "case h.cluster.Reached(h.countsForStepsUntil(r)):", "case true:", fakeClock},
	{"recovery: half the time will do", stages + "repair/recovery.go", "return r.HealthySince.Add(healthyFor(p))", "return r.HealthySince.Add(healthyFor(p) / 2)", simulation},
	{"flapping: one failure less will do", stages + "check/flapping.go", "len(failures.At) == int(limit.Failures)", "len(failures.At) >= int(limit.Failures)-1", simulation},
	{"taints: the timeout ends early", stages + "check/node_taints.go", "in.timed(result, result.Timer.Since, timeout)", "in.timed(result, result.Timer.Since, timeout/2)", simulation},
	{"node deletion: the timeout ends early", stages + "check/node_deleting.go", "in.timed(result, since, timeout)", "in.timed(result, since, timeout/2)", simulation},
	{"provisioning: it has no time of its own", stages + "check/node_startup.go", "withTimeToStart(m, max(own, lent), startupTimeout(timedBy))", "0", fakeClock},
	{"planned work: the annotation is not cached", stages + "check/node_fields.go", "if input.Annotated(node, key) {", "if false && input.Annotated(node, key) {", simulation},
	{"planned work: a tenant begins the grace again", stages + "check/planned_work.go", "if present || known && troubled {", "if present || known && false {", fakeClock},
	{"breaker.cluster: an outage is not held", stages + "verdict/outage.go", "domains[timers.WholeCluster] = whole", "", simulation},
	{"rate: it is off by one", stages + "hold/rate.go", "len(counted) < max(", "len(counted) <= max(", simulation},
	{"policy pause: it is ignored", "internal/shared/rpol/pause.go", "return p.Annotated && !p.Expired(now)", "return false", simulation},

	{"plan: a timeout wakes nobody", stages + "plan/plan.go", "consider(running.Deadline)", "_ = running", simulation},
	{"render: the timers are not stored", stages + "render/healthcheck.go", "v1beta1.ClocksAnnotation: running.Encode(), ", "", fakeClock},
	{"render: k3s gets a False verdict without a mark", stages + "render/machine.go", "\tw.shieldFromK3s(r)\n", "", simulation},

	{"reads: a Node is not read before its mark", "pkg/healthcheck/reads.go", "if judged[m.Name] || restsOnNode(r, change) {", "if false {", staleNode},
	{"reads: a large cluster trusts its cache", "internal/operator/connection/links.go", "return !trim.SameNode(live[name], view.Nodes[name])", "return !trim.SameNode(live[name], live[name])", staleNode},
	{"reads: pauses and policies are not verified", "pkg/healthcheck/reads.go", "if r.State == repair.Begun && !snapshot.Verified.Has(m.By.Name) {", "if false {", lateEdits},
	{"reads: a forecast outlasts a change", "internal/shared/live/forecast.go", "return same && reflect.DeepEqual(a, b)", "return same || reflect.DeepEqual(a, b)", forecasts},
	{"watch: silence goes unnoticed", "internal/operator/connection/probe.go", "maxSilence    = 90 * time.Second", "maxSilence    = 90 * time.Hour", links},
	{"watch: a list from another cluster is believed", "internal/operator/connection/link.go", "c.store.hasMoreThan(list)", "false", links},
	{"watch: a restored etcd proves it current", "internal/operator/connection/probe.go", "atLeast(version, seen)", `seen != ""`, links},
	{"watch: a burst believes a watch that is behind", "internal/operator/connection/probe.go", "!c.store.progress().currentAt.Before(asked)", "!asked.IsZero()", links},

	{"write: a burst goes on without a Guard", "pkg/remediation/burst.go", "r.Guard != nil && machine.Change.Start != nil &&", "machine.Change.Start != nil &&", applier},
	{"write: a burst goes on after a step is overruled", "pkg/remediation/burst.go", " && r.allSucceeded()", "", applier},
	{"write: a burst loses its records", "pkg/remediation/burst.go", "\tr.catchUp(ctx)\n", "", applier},
	{"write: a burst floods the queue of events", "pkg/remediation/burst.go", "time.After(bookkeepingPace)", "time.After(0)", applier},
	{"write: a burst waits for records that hang", "pkg/remediation/burst.go", "!failed.Load() && ", "", applier},
	{"write: a slow call hides that the Cluster has left our scope", "internal/operator/reconciler/guard.go", " || !g.stillOurs(current)", "", scripts},
	{"write: a burst goes on past a deadline", "pkg/remediation/burst.go", "r.deadline(began.Add(budgetOf(machine.Change.Start)))", "began.Add(burstBudget)", applier},
	{"write: a Cluster with an open request waits for a turn", "internal/operator/reconciler/pass.go", "mustNotWait(snapshot, p.Scope.Instance)", "false", fleetSlots},
	{"write: a slow call leaves a mark unguarded", "internal/operator/reconciler/pass.go", "applier.Guard = g.follow(plan)", "applier.Guard = nil", slowCalls},
	{"write: a slow call hides a pause", guardReads, "return verify(cached, ctx, g.Applier.Client)", "_, _ = verify, cached; return nil", scripts},
	{"write: a slow call hides a pool's pause", guardReads, `if pool.Problem == "" {`, "if pool.Known {", scripts},
	{"write: a slow call hides a Machine's recovery", guardReads, "g.starting[decided.Name] = withoutOwnWrite(current, plan)", "", scripts},
	{"write: a failed read lets a slow write go on", "internal/operator/reconciler/guard.go", "return read.failure() != nil", "return errors.Is(read.failure(), targets.ErrStale)", scripts},
	{"write: a failed read of the Machine holds its request in silence", guardReads, `return errors.New("reading the Machine again failed: " + err.Error())`, "return errors.Join(err, targets.ErrStale)", scripts},
	{"write: a slow call hides an exclusion", guardReads, "!maps.Equal(annotations(current), annotations(decided))", "annotations == nil", scripts},
	{"write: a slow call hides another Machine's deletion", guardReads, "if !slices.Equal(machines, g.machines) {", "if false {", scripts},
	{"fleet: maxInFlight is off by one", fleetLimit + "counts.go", "return int(c.Spec.Limits.MaxInFlight) - len(c.Status.Slots)", "return int(c.Spec.Limits.MaxInFlight) + 1 - len(c.Status.Slots)", fleets},
	{"fleet: a start is forgotten at once", fleetLimit + "counts.go", "time.Duration(c.Spec.Limits.Rate.PerSeconds)*time.Second + time.Second", "time.Second", fleets},
	{"fleet: a slot is used though its write has met a conflict", "internal/operator/slots/write.go", "	if err == nil {", "	if err == nil || apierrors.IsConflict(err) {", fleets},
	{"fleet: counts are written in a hot loop", "internal/operator/slots/write.go", "if time.Since(last.at) < last.pause {", "if false {", fleetSlots},
	{"fleet: a control plane's repeated request has every turn", fleetLimit + "records.go", "Interruptions.Repeats > 0", "Interruptions.Repeats < 0", fleetSlots},
	{"fleet: repeated requests of one Cluster take no turns", stages + "hold/admit.go", "return m.Record.LastBegun()", "return m.Cluster.Now", fleetSlots},
	{"fleet: a repeated request never leaves the rate's window", fleetLimit + "take.go", "if !request.Repeated || c.start(own) < 0 {", "if true {", fleetSlots},
	{"fleet: a pause does not reach a Cluster with a policy of its own", stages + "input/healthcheck.go", "h.PausePolicy = all.lastPaused(h.Policy)", "h.PausePolicy = h.Policy", fleets},
	{"fleet: a slot never expires", fleetLimit + "counts.go", "return slot.Since.Add(SlotTime)\n", "return slot.Since.Add(100 * SlotTime)\n", fleetSlots},
	{"fleet: an instance that is down keeps its turn", "internal/operator/slots/queue.go", "absent.Insert(queued.Instance)", "", fleetSlots},
	{"fleet: a policy that only reboots inherits a deletion", "internal/shared/frpol/merge.go", "defaults.Rules, defaults.Steps = nil, nil", "", defaults},
	{"fleet: what a policy has inherited goes with a mistyped label", "internal/shared/frpol/merge.go", `case giver != "" && GiverOf(inForce) != giver:`, "case false:", inheriting},
	{"write: a slot is used before its record frees it", "pkg/remediation/burst.go", "if recordsErr == nil || !machine.Change.AfterRecords {", "if true {", noRecords},
	{"write: a refusal is tried again in a hot loop", "internal/operator/reconciler/backoff.go", "if now.Before(b.until) {", "if false {", passes},
	{"write: a replica writes without its Lease", "internal/operator/lease/lease.go", " && time.Since(last.monotonic) < l.Validity", "", leases},
	{"write: a replica writes after a suspend", "internal/operator/lease/lease.go", "sent.Round(0)", "sent", leases},
}
