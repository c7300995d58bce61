// RUN: qops-opt %s --split-input-file --verify-diagnostics

func.func @place(%x: f32) {
  // expected-error @+1 {{qops.fits_i32 belongs on arith.minnumf}}
  %y = arith.maxnumf %x, %x {qops.fits_i32} : f32
  return
}

// -----

func.func @unit(%x: f32) {
  // expected-error @+1 {{qops.fits_i32 is false, expected no value}}
  %y = arith.minnumf %x, %x {qops.fits_i32 = false} : f32
  return
}

// -----

func.func @name() {
  // expected-error @+1 {{qops.kernel is 3 : i64, expected a name}}
  scf.forall (%task) in (4) {} {qops.cycles_per_task = 10, qops.kernel = 3}
  return
}

// -----

func.func @count() {
  // expected-error @+1 {{qops.cycles_per_task is -1 : i64, expected an i64 of at least 0}}
  scf.forall (%task) in (4) {} {qops.cycles_per_task = -1, qops.kernel = "k"}
  return
}

// -----

func.func @two_indices() {
  // expected-error @+1 {{qops.kernel needs a loop over one index from 0}}
  scf.forall (%i, %j) in (4, 4) {} {qops.cycles_per_task = 10, qops.kernel = "k"}
  return
}
