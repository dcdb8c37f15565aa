//! AMD SMI and ROCm SMI.

use super::*;
use gputrace_ffi::telemetry::*;
use std::mem::offset_of;

fn fits<Ours>(theirs: &str) -> (String, usize) {
    (format!("sizeof({theirs}) <= {}", size_of::<Ours>()), 1)
}

fn metrics_facts(theirs: &str) -> Facts {
    let offsets = [
        ("temperature_hotspot", offset_of!(SmiMetrics, hotspot_celsius)),
        ("current_gfxclk", offset_of!(SmiMetrics, clock)),
        ("current_uclk", offset_of!(SmiMetrics, memory_clock)),
        ("throttle_status", offset_of!(SmiMetrics, throttle)),
    ];
    let offsets = offsets.map(|(field, offset)| (format!("offsetof({theirs}, {field})"), offset));
    offsets.into_iter().chain([fits::<SmiMetrics>(theirs)]).collect()
}

#[test]
fn amd_smi_layouts_and_signatures() {
    let Some(rocm) = Installed::hip() else { return };
    let (folder, header) = (rocm.path("7.2/include"), "amd_smi/amdsmi.h");
    let source = include_str!("../../../ffi/src/telemetry/amd_smi.rs");
    assert_eq!(check_signatures(&folder, header, source, "amdsmi_"), (9, Vec::new()));
    let facts = fields! {
        SmiActivity = "amdsmi_engine_usage_t" { percent = "gfx_activity" }
        SmiPower = "amdsmi_power_info_t" { current_watts = "current_socket_power", mean_watts = "average_socket_power" }
    };
    let sizes = vec![fits::<SmiActivity>("amdsmi_engine_usage_t"), fits::<SmiPower>("amdsmi_power_info_t")];
    let codes = values([
        ("AMDSMI_LIB_VERSION_MAJOR", 27),
        ("AMDSMI_INIT_AMD_GPUS", 2),
        ("AMDSMI_TEMPERATURE_TYPE_JUNCTION", 1),
        ("AMDSMI_TEMPERATURE_TYPE_EDGE + AMDSMI_TEMP_CURRENT + AMDSMI_MEM_TYPE_VRAM", 0),
    ]);
    check(&folder, header, [facts, sizes, codes, metrics_facts("amdsmi_gpu_metrics_t")].concat());
}

#[test]
fn rocm_smi_layouts_and_signatures() {
    let Some(rocm) = Installed::hip() else { return };
    let source = include_str!("../../../ffi/src/telemetry/rocm_smi.rs");
    for (folder, missing) in
        [("extras/include", &[][..]), ("debian/usr/include", &["rsmi_dev_current_socket_power_get"])]
    {
        let (folder, header) = (rocm.path(folder), "rocm_smi/rocm_smi.h");
        let (count, absent) = check_signatures(&folder, header, source, "rsmi_");
        assert_eq!(count, 9);
        assert_eq!(absent, missing);
        let codes = values([
            ("RSMI_TEMP_TYPE_JUNCTION", 1),
            ("RSMI_TEMP_TYPE_EDGE + RSMI_TEMP_CURRENT + RSMI_MEM_TYPE_VRAM", 0),
        ]);
        check(&folder, header, [metrics_facts("rsmi_gpu_metrics_t"), codes].concat());
    }
}
