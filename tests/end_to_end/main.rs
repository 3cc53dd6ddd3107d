//! The `wavedbg` binary, as a user runs it. It is one program, since each takes long to link.

mod addresses;
mod agreement;
mod assembled;
mod capture;
mod check;
mod compilers;
mod debugger;
mod devices;
mod diff;
mod dispatches;
mod draws;
mod findings;
mod hlsl;
mod hostile;
mod images;
mod imports;
mod inputs;
mod instrumenting;
mod jobs;
mod kernels;
mod matrices;
mod memory;
mod number_files;
mod origins;
mod outputs;
mod questions;
mod releases;
mod reports;
mod shaders;
mod sharing;
mod signals;
mod support;
mod terminal;
mod test_files;
mod undefined;
mod verdicts;

fn main() {
    if let [_, word, arguments @ ..] = &std::env::args().collect::<Vec<_>>()[..]
        && word == capture::PROGRAM_ARGUMENT
    {
        return capture::program::run(arguments);
    }
    let areas = [
        check::tests(),
        addresses::tests(),
        agreement::tests(),
        assembled::tests(),
        capture::tests(),
        compilers::tests(),
        debugger::tests(),
        devices::tests(),
        diff::tests(),
        dispatches::tests(),
        draws::tests(),
        findings::tests(),
        hlsl::tests(),
        hostile::tests(),
        images::tests(),
        imports::tests(),
        inputs::tests(),
        instrumenting::tests(),
        jobs::tests(),
        kernels::tests(),
        matrices::tests(),
        memory::tests(),
        number_files::tests(),
        origins::tests(),
        outputs::tests(),
        questions::tests(),
        releases::tests(),
        reports::tests(),
        sharing::tests(),
        signals::tests(),
        terminal::tests(),
        test_files::tests(),
        verdicts::tests(),
        undefined::tests(),
    ];
    let arguments = libtest_mimic::Arguments::from_args();
    libtest_mimic::run(&arguments, areas.into_iter().flatten().collect()).exit();
}
