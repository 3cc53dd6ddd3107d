//! One dispatch from start to end: plain first, then with probes until the log fits.

use std::collections::BTreeMap;
use std::sync::Arc;

use spirv::Capability;
use trace_format::{
    Addresses, AllocationId, Backend, BufferId, Dispatch, Ending, Execution, Group, GroupLog,
    MAX_BUFFER_BYTES, MemoryTable, NamedScalar, Output, Record, RunOptions, Scalar, ShaderStage,
    TILE, Table,
};
use wavedbg_progress::Progress;
use wavedbg_spirv::{
    Drawing, Instrumented, Instrumenting, LogShape, Module, Plan, instrument, stripped,
    with_instance_output,
};

use crate::child::{Child, Step};
use crate::job::Translation;
use crate::logs::{Logs, Room};
use crate::needs::{Needs, feature_of};
use crate::protocol::{Blobs, Job, Reply, Request};
use crate::{
    DeviceError, DeviceInfo, DeviceRun, DeviceTimes, Settings, addresses, draws, legal, matrices,
    merge,
};

/// The most runs with probes. One is rarely short twice, unless its length depends on timing.
const MAX_ATTEMPTS: u32 = 4;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub dispatch: &'a Dispatch,
    pub plan: &'a Plan,
    pub options: &'a RunOptions,
    pub device: &'a DeviceInfo,
    pub settings: &'a Settings,
    pub progress: &'a Progress,
}

/// All that is known to suit the device before it is opened.
pub struct Prepared {
    job: Job,
    plain: Module,
    /// A draw's vertex shader: plain, and for the run that records.
    vertex: Option<[Module; 2]>,
    instrumented: Option<Instrumented>,
    record: Record,
}

impl Run<'_> {
    pub fn prepare(&self) -> Result<Prepared, DeviceError> {
        let Self { dispatch, plan, device, .. } = *self;
        let unsuitable =
            |error: wavedbg_spirv::SpirvError| DeviceError::Unsuitable(error.to_string());
        dispatch.check_draw().map_err(DeviceError::Unsuitable)?;
        if dispatch.stage() == ShaderStage::Vertex {
            let why = "a vertex shader runs alone only in the emulator; give it to a fragment shader with --vertex";
            return Err(DeviceError::Unsuitable(why.to_owned()));
        }
        for buffer in dispatch.buffers.values() {
            if buffer.contents.is_none() || buffer.size > MAX_BUFFER_BYTES {
                let why = format!("buffer `{}` was dropped, or is larger than 2 GiB", buffer.name);
                return Err(DeviceError::Unsuitable(why));
            }
        }
        let buffers = Addresses::new(dispatch);
        let mend = |module: &Module| {
            let module = legal::for_device(module, dispatch.language, device)?;
            addresses::translated(module, dispatch, plan, &buffers)
        };
        let plain = stripped(&plan.module, plan.entry.function);
        let plain = plain.and_then(|plain| mend(&plain)).map_err(unsuitable)?;
        let mut needs = Needs::new(device);
        needs.add(&plain)?;
        let wave_size = self.options.wave_size;
        device.check_wave_size(wave_size)?;
        matrices::check(plan, wave_size, device)?;
        let before = dispatch.vertex_stage();
        let before_plan = before.as_ref().map(Plan::new).transpose().map_err(unsuitable)?;
        let before = before.as_ref().zip(before_plan.as_ref());
        let (mut drawing, mut vertex) = (Drawing::default(), None);
        if let Some((stage, own)) = before {
            if wave_size != device.wave_size {
                return Err(device.lacks(format!(
                    "waves of {wave_size} in a draw, where it has {}",
                    device.wave_size
                )));
            } else if own.addressed().is_some() {
                return Err(DeviceError::Unsuitable("the vertex shader goes through an address, which only the emulator follows there".to_owned()));
            }
            drawing = draws::drawing(dispatch, [plan, own], device)?;
            let module = stripped(&own.module, own.entry.function);
            let module = module
                .and_then(|it| legal::for_device(&it, stage.language, device))
                .map_err(unsuitable)?;
            needs.add(&module)?;
            let counting = drawing.instance_location.map(|at| with_instance_output(&module, at));
            let counting = counting.unwrap_or_else(|| Ok(module.clone())).map_err(unsuitable)?;
            vertex = Some([module, counting]);
        }

        let mut record = self.options.record.clone();
        if let Record::Groups(chosen) = &mut record {
            chosen.sort_unstable();
            chosen.dedup();
        }
        let has = |it: Capability| feature_of(it).is_none_or(|name| device.has(name));
        let how = Instrumenting {
            wave_size,
            groups: dispatch.groups,
            record: &record,
            has: &has,
            rolls_all_loops: device.is_lavapipe,
            drawing,
        };
        let instrumented = (self.chosen_count(&record) > 0).then(|| instrument(plan, how));
        let mut instrumented = instrumented.transpose().map_err(unsuitable)?;
        if let Some(instrumented) = &mut instrumented {
            instrumented.module = mend(&instrumented.module).map_err(unsuitable)?;
            let stores =
                vertex.iter().try_for_each(|_| needs.require("fragment_stores_and_atomics"));
            stores
                .and_then(|()| needs.add(&instrumented.module))
                .map_err(|error| DeviceError::Recording(error.into()))?;
        }
        let binding = instrumented.as_ref().map(|instrumented| instrumented.binding);
        let memory = &MemoryTable::new(dispatch, &plan.maps);
        let before = before.map(|(dispatch, plan)| Translation { dispatch, plan, memory, device });
        let mut job = Translation { dispatch, plan, memory, device }.job(
            wave_size,
            needs,
            binding,
            before.as_ref(),
        )?;
        addresses::add_to(&mut job, plan, &buffers, device)?;
        if let Some(tables) = instrumented.as_ref().and_then(|it| it.matrices.as_ref()) {
            matrices::add_to(&mut job, tables);
        }
        Ok(Prepared { job, plain, vertex, instrumented, record })
    }

    pub fn perform(&self, prepared: Prepared, child: &mut Child) -> Result<DeviceRun, DeviceError> {
        let DeviceInfo { name, driver, .. } = self.device;
        let mut run = DeviceRun {
            execution: Execution {
                backend: Backend::Vulkan { device: name.clone(), driver: driver.clone() },
                ending: Ending::Finished,
                outputs: self.dispatch.buffers.iter().map(|_| None).collect(),
                findings: Vec::new(),
                prints: Vec::new(),
                groups: Vec::new(),
            },
            notices: Vec::new(),
            times: DeviceTimes::default(),
        };
        match self.fill(&mut run, prepared, child) {
            Err(DeviceError::Interrupted) => run.execution.ending = Ending::Interrupted,
            result => result?,
        }
        Ok(run)
    }

    fn fill(
        &self,
        run: &mut DeviceRun,
        Prepared { job, plain, vertex, instrumented, record }: Prepared,
        child: &mut Child,
    ) -> Result<(), DeviceError> {
        let buffers = self.dispatch.buffers.values().iter();
        let mut inputs: Vec<&[u8]> =
            buffers.map(|buffer| buffer.contents.as_deref().map_or(&[][..], |it| it)).collect();
        let tables_buffer = job.buffers.len() - 1;
        if let Some(tables) = instrumented.as_ref().and_then(|it| it.matrices.as_ref()) {
            inputs.resize(tables_buffer, &[]);
            inputs.push(&tables.contents);
        }
        child.ask(&Request::Open(job.into()), &inputs, self.step("making the buffers"))?;
        self.compile(child, &plain, vertex.as_ref().map(|it| &it[0]))?;
        let running = Step { limit: self.settings.time_limit, ..self.step("running the shader") };
        run.times.plain = match self.best_dispatch(child, None, running) {
            Err(DeviceError::TimedOut { doing, seconds }) if doing == running.doing => {
                run.execution.ending = Ending::StepLimit;
                run.notices.push(format!(
                    "the dispatch had not ended after {seconds} s on {}, and was stopped; --timeout gives it longer, and the emulator (--backend emulator) shows which loop and lanes never end",
                    self.device.name
                ));
                return Ok(());
            }
            result => result?,
        };
        let mut outputs = self.outputs(child)?;
        if let Some(instrumented) = &instrumented {
            let compiled =
                self.compile(child, &instrumented.module, vertex.as_ref().map(|it| &it[1]));
            let recorded = compiled
                .and_then(|()| self.record(run, child, instrumented, &record, tables_buffer))
                .map_err(|error| match error {
                    DeviceError::Interrupted => error,
                    _ => DeviceError::Recording(error.into()),
                })?;
            run.notices.extend(self.compare(&outputs, &recorded));
            outputs = recorded;
        }
        run.execution.outputs = outputs;
        child.ask(&Request::Close, &[], self.step("freeing the buffers")).map(drop)
    }

    fn step(&self, doing: &'static str) -> Step<'_> {
        Step::patient(doing, self.settings.time_limit, self.progress)
    }

    fn compile(
        &self,
        child: &mut Child,
        module: &Module,
        vertex: Option<&Module>,
    ) -> Result<(), DeviceError> {
        let bytes =
            |module: &Module| module.to_words().into_iter().flat_map(u32::to_le_bytes).collect();
        let blobs: [Vec<u8>; 2] = [bytes(module), vertex.map(bytes).unwrap_or_default()];
        child
            .ask(&Request::Compile, &[&blobs[0], &blobs[1]], self.step("compiling the shader"))
            .map(drop)
    }

    /// Dispatches as often as the settings say, from the same inputs, and returns the shortest time.
    fn best_dispatch(
        &self,
        child: &mut Child,
        log: Option<(u64, [u32; 4])>,
        step: Step<'_>,
    ) -> Result<Option<f64>, DeviceError> {
        let mut best = None;
        for _ in 0..self.settings.repeat.get() {
            child.ask(&Request::Reset { log }, &[], self.step("filling the buffers"))?;
            // Lavapipe compiles at the first dispatch, which must not count against the time limit.
            if self.device.is_lavapipe {
                child.ask(&Request::Dispatch([0; 3]), &[], self.step("compiling the shader"))?;
            }
            let whole = Request::Dispatch(self.dispatch.groups);
            if let (Reply::Dispatched(Some(seconds)), _) = child.ask(&whole, &[], step)? {
                best = Some(seconds.min(best.unwrap_or(seconds)));
            }
        }
        Ok(best)
    }

    fn read(&self, child: &mut Child, request: &Request) -> Result<Blobs, DeviceError> {
        Ok(child.ask(request, &[], self.step("reading the buffers back"))?.1)
    }

    fn outputs(&self, child: &mut Child) -> Result<Outputs, DeviceError> {
        let mut blobs = self.read(child, &Request::ReadOutputs)?.into_iter();
        let mut output = || Output { contents: blobs.next().map(Arc::new), undefined: Vec::new() };
        Ok(self.dispatch.buffers.values().iter().map(|it| it.writable.then(&mut output)).collect())
    }

    fn chosen_count(&self, record: &Record) -> u64 {
        match record {
            Record::Groups(chosen) => chosen.len() as u64,
            Record::All => {
                self.dispatch.groups.iter().fold(1, |n: u64, &len| n.saturating_mul(len.into()))
            }
        }
    }

    fn chosen_group(&self, record: &Record, slot: u32) -> Group {
        match record {
            Record::Groups(chosen) => chosen[slot as usize],
            Record::All => Group::at_index(slot.into(), self.dispatch.groups),
        }
    }

    /// Adds the events to `run`, and returns the outputs that belong to them.
    fn record(
        &self,
        run: &mut DeviceRun,
        child: &mut Child,
        instrumented: &Instrumented,
        record: &Record,
        tables_buffer: usize,
    ) -> Result<Outputs, DeviceError> {
        let (limits, wave_size, has_pixels) =
            (self.device.limits, self.options.wave_size, self.dispatch.draw.is_some());
        let threads = if has_pixels { wave_size } else { self.plan.maps.group_threads() };
        let bytes = self.settings.log_bytes.min(limits.storage_bytes).min(limits.memory_bytes / 2);
        let room = Room { bytes, threads, spare_rows: instrumented.spare_rows() };
        let mut chosen = self.chosen_count(record);
        if has_pixels {
            chosen *= u64::from(2 * TILE * TILE / wave_size);
        }
        let mut fetch = |shape: LogShape, rows, dispatches: bool| {
            if dispatches {
                let log = Some((room.buffer_bytes(shape), shape.header()));
                run.times.recording = self.best_dispatch(child, log, self.step("recording"))?;
            }
            let bytes = self.read(child, &Request::ReadLog(shape.bytes(rows)))?.pop();
            Logs::new(bytes.unwrap_or_default(), shape, threads, rows)
        };
        let mut summaries = fetch(room.first_shape(chosen), 0, true)?;
        // Only a run tells how many waves a tile has, and the next may pack them otherwise.
        let taken = u64::from(summaries.slots_taken());
        if has_pixels && taken > u64::from(summaries.shape.slots) {
            summaries = fetch(room.first_shape(taken + taken / 4), 0, true)?;
        }
        for _ in 1..MAX_ATTEMPTS {
            let Some(larger) = room.larger_shape(&summaries) else { break };
            summaries = fetch(larger, 0, true)?;
        }
        let logs = fetch(summaries.shape, summaries.rows_used(), false)?;

        let mut keys =
            merge::Keys { addresses: Addresses::new(self.dispatch), matrices: Vec::new() };
        if let Some(tables) = &instrumented.matrices {
            keys.matrices =
                tables.layouts(&self.read(child, &Request::ReadBuffer(tables_buffer))?.concat());
        }
        let mut is_consistent = true;
        let (slots, mut tiles) = match has_pixels {
            true => (0, draws::parts(&logs, wave_size)?),
            false => (logs.shape.slots, BTreeMap::new()),
        };
        // A wave that lies in several tiles brings along some that were not chosen.
        tiles.retain(|tile, _| !matches!(record, Record::Groups(chosen) if !chosen.contains(tile)));
        let lacks_waves = logs.slots_taken() > logs.shape.slots;
        for (group, parts) in tiles {
            let merged = merge::waves(&logs, parts, self.plan, instrumented, &keys, wave_size)?;
            is_consistent &= merged.is_consistent;
            run.execution.groups.push(GroupLog {
                group,
                waves: merged.waves,
                cut: merged.cut || lacks_waves,
            });
        }
        for slot in 0..slots {
            let merged =
                merge::group(&logs, slot, self.plan, instrumented, &keys, self.options.wave_size)?;
            is_consistent &= merged.is_consistent;
            let group = self.chosen_group(record, slot);
            run.execution.groups.push(GroupLog { group, waves: merged.waves, cut: merged.cut });
        }
        let (groups, kept) = (&mut run.execution.groups, u64::from(logs.shape.slots));
        let limit = format!("the recording is cut at {} MiB of device memory", bytes >> 20);
        if groups.iter().any(|group| group.cut) {
            run.notices.push(format!("{limit}, so later steps are missing; the outputs are whole"));
        }
        if let Some(last) = groups.last_mut().filter(|_| kept < chosen && !has_pixels) {
            last.cut = true;
            run.notices
                .push(format!("{limit}, which hold the first {kept} of {chosen} workgroups"));
        }
        if !is_consistent {
            let notice = "some of the device's ballots name lanes that did not run with the others; there, a mask holds the lanes that did";
            run.notices.push(notice.to_owned());
        }
        self.outputs(child)
    }

    /// A notice, if the probes changed the outputs.
    fn compare(&self, plain: &Outputs, recorded: &Outputs) -> Option<String> {
        plain.iter().find_map(|(id, output)| {
            let [plain, recorded] = [output, &recorded[id]].map(|it| it.as_ref()?.contents.as_deref());
            let (plain, recorded) = plain.zip(recorded).filter(|(a, b)| a != b)?;
            let byte = plain.iter().zip(recorded).position(|(a, b)| a != b)?;
            let NamedScalar { expression, scalar, offset } = self.scalar_at(id, byte as u32);
            let start = offset as usize;
            let [plain, recorded] =
                [plain, recorded].map(|bytes| scalar.number(scalar.read(bytes, start).unwrap_or(0)));
            let mut views = self.dispatch.bindings.iter().flat_map(|slot| &slot.views);
            let how = match views.any(|view| view.buffer == id && view.format.image().is_some()) {
                true => "changes with recording".to_owned(),
                false => format!("is {plain} without recording and {recorded} with it"),
            };
            Some(format!(
                "the outputs differ between two runs: {expression} {how}. Float rounding, atomics, a race, an undefined value or loose reconvergence can cause that. The recorded run is shown; --record none shows the other"
            ))
        })
    }

    fn scalar_at(&self, buffer: BufferId, byte: u32) -> NamedScalar {
        let (maps, name) = (&self.plan.maps, &self.dispatch.buffers[buffer].name);
        let table = MemoryTable::new(self.dispatch, maps);
        table.scalar_at(maps, AllocationId::Buffer(buffer), byte).unwrap_or_else(|| NamedScalar {
            expression: format!("{name} at byte {byte}"),
            scalar: Scalar::Uint(8),
            offset: byte,
        })
    }
}

type Outputs = Table<BufferId, Option<Output>>;
