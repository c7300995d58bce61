// RUN: qops-opt %s --split-input-file --verify-diagnostics --qops-assert-to-status

func.func @parallel(%ok: i1) {
  // expected-error@+1 {{holds a run-time check, but cannot pass a status on}}
  scf.forall (%i) in (4) {
    cf.assert %ok, "bad"
  }
  return
}

// -----
func.func @blocks_in_a_region(%ok: i1) {
  // expected-error@+1 {{holds a run-time check among several blocks}}
  scf.execute_region {
    cf.assert %ok, "bad"
    cf.br ^next
  ^next:
    scf.yield
  }
  return
}

// -----
func.func @blocks_in_a_function(%ok: i1) {
  cf.assert %ok, "bad"
  // expected-error@+1 {{follows a run-time check; expected structured control flow}}
  cf.br ^next
^next:
  return
}

// -----
func.func @address() {
  // expected-error@+1 {{takes the address of a function that gains a status}}
  %0 = func.constant @address : () -> ()
  return
}

// -----
// expected-error@+1 {{this module already returns statuses}}
module attributes {qops.messages = ["success"]} {}
