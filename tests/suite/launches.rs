//! Launches in host code reach the verdicts of the command and the helper. `sites.rs` covers how they are read.

use serde_json::json;

use crate::support::*;

/// About 100 registers, which allow about 600 threads.
fn launching(threads: u32) -> String {
    format!("{}extern \"C\" void run(float* p) {{ big<<<64, {threads}>>>(p, 9); }}\n", heavy("big", 90, ""))
}

const LAUNCH_LINE: u32 = 8;

#[test]
fn a_launch_is_judged_and_an_edit_of_it_alone_is_seen() {
    let project = Project::with(&[("k.cu", &launching(256))]);
    let report = project.json("--arch 80", 0);
    let (big, launch) = (kernel(&report, "big"), &kernel(&report, "big")["launches"][0]);
    assert_eq!(big["occupancy"]["block_size_from"], "site");
    assert_eq!(
        json!([launch["from"], launch["file"], launch["line"], launch["block"], launch["dynamic_shared"]]),
        json!(["site", "k.cu", LAUNCH_LINE, [256, 1, 1], 0])
    );
    project.write("k.cu", launching(1024));
    project.run("--arch 80").exits(1).says("error[cannot-launch]").says(&format!("k.cu:{LAUNCH_LINE}"));
    project.write("k.cu", format!("// a comment\n{}", launching(1024)));
    assert_eq!(kernel(&project.json("--arch 80", 1), "big")["launches"][0]["line"], LAUNCH_LINE + 1);
}

#[test]
fn host_code_launches_nothing_where_it_is_turned_off_or_never_compiled() {
    let project = Project::with(&[("k.cu", &launching(1024))]);
    for setting in ["find-launches = false", "output = 'ptx'", "output = 'cubin'"] {
        project.write("nvocc.toml", format!("archs = 80\n{setting}"));
        assert_eq!(kernel(&project.json("", 0), "big")["launches"], json!([]), "{setting}");
    }
}

#[test]
fn a_launch_in_another_file_counts() {
    let caller = "extern \"C\" __global__ void big(float*, int);\nvoid run(float* p) { big<<<64, 1024>>>(p, 9); }";
    let project = Project::with(&[("k.cu", &heavy("big", 90, "")), ("run.cu", caller), ("nvocc.toml", "archs = 80")]);
    assert_eq!(kernel(&project.json("", 1), "big")["launches"][0]["file"], "run.cu");
}

#[test]
fn host_code_that_cannot_be_read_leaves_the_figures_and_one_finding() {
    let mut project = Project::with(&[("a.cu", &launching(256)), ("b.cu", &launching(128).replace("big", "other"))]);
    let host =
        project.script("host/g++", "case \" $* \" in *' -S '*) echo 'no such asm' >&2; exit 1;; esac; exec g++ \"$@\"");
    let report = project.set("NVCC_CCBIN", &host).json("--arch 80", 0);
    assert_eq!(figures(&report, "name launches"), ["big []", "other []"]);
    assert_eq!(findings(&report), ["warning incomplete-check"]);
    project.run("--arch 80").says("a.cu and 1 other file: no such asm").says("incomplete: 2 kernels");
}

#[test]
fn the_helper_judges_the_launches_of_a_static_library_and_ships_the_same_bytes() {
    let project = Project::package("launching", "HELPER", "nvocc_build::Build::new().compile(\"kernels\");");
    let config = "archs = 80\noutput = 'static-lib'\n";
    project.write("nvocc.toml", config);
    project.write("k.cu", launching(1024));
    project.cargo("build").exits(101).says("error[cannot-launch]");
    project.write("k.cu", launching(256));
    let shipped = || {
        project.cargo("build").exits(0);
        project.sh("objdump -d $CARGO_TARGET_DIR/debug/build/launching-*/out/*.a | grep '^ '").stdout
    };
    let with_launches = shipped();
    project.write("nvocc.toml", format!("{config}find-launches = false"));
    assert_eq!(shipped(), with_launches);
}

#[test]
fn a_launch_inside_cub_is_known_only_where_the_kernels_bounds_agree() {
    let source = "#include <cub/device/device_radix_sort.cuh>\n\
                  void sort(void* t, size_t& s, int* a, int* b, int n) { cub::DeviceRadixSort::SortKeys(t, s, a, b, n); }\n\
                  __global__ void own() {} void run() { own<<<1, 64>>>(); }";
    let report = Project::with(&[("k.cu", source)]).json("--arch 90", 0);
    let bounded = list(&report, "kernels").iter().filter(|kernel| !kernel["launch_bounds"].is_null());
    let known: Vec<_> = bounded.filter(|kernel| kernel["occupancy"]["block_size_from"] == "site").collect();
    assert!(!known.is_empty(), "{report}");
    for kernel in known {
        assert_eq!(kernel["occupancy"]["block_size"], kernel["launch_bounds"]["max_threads"]);
    }
}

#[test]
fn a_known_side_is_judged_beside_a_computed_one() {
    let source = "__global__ void grid() {}\n__global__ void block() {}\n__global__ void fine() {}\n\
        __global__ void __launch_bounds__(256) bounded() {}\n__global__ void __cluster_dims__(2, 2, 1) clustered() {}\n\
        void run(int n) { grid<<<dim3(n, 70000), 128>>>(); block<<<1, dim3(n, 1, 128)>>>();\n\
        fine<<<dim3(n, 9), dim3(32, n)>>>(); bounded<<<1, dim3(512, n)>>>(); clustered<<<dim3(3, n), 128>>>(); }";
    let report = Project::with(&[("k.cu", source)]).json("--arch 90", 1);
    let errors = list(&report, "findings").iter().filter(|finding| finding["rule"] == "cannot-launch");
    let mut refused: Vec<_> = errors.map(|finding| finding["kernel"].as_str()).collect();
    refused.sort();
    assert_eq!(refused, ["block", "bounded", "clustered", "grid"].map(Some));
}

#[test]
fn a_launch_runs_where_the_gpus_answers_lead() {
    let major = "cudaDeviceProp gpu; cudaGetDeviceProperties(&gpu, 0); show(gpu.name); fits = gpu.major > 8;";
    let own_limit = "cudaFuncAttributes own; cudaFuncGetAttributes(&own, k); fits = own.maxThreadsPerBlock >= 1024;";
    for (question, runs, expected) in [
        (major, ["no", "yes"], &["error cannot-launch"][..]),
        (own_limit, ["no", "no"], &[]),
        ("cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fits, k, 1024, 0);", ["no", "no"], &[]),
        ("fits = ask_another_file();", ["maybe", "maybe"], &["warning launch-may-fail"; 2]),
        ("", ["yes", "yes"], &["error cannot-launch"; 2]),
    ] {
        let head = "__global__ void __launch_bounds__(512) k() {} int ask_another_file(); void show(char*); // by __CUDA_ARCH__";
        let source =
            format!("{head}\nvoid run(int fits) {{ {question} if (fits) k<<<64, 1024>>>();\nelse k<<<64, 512>>>(); }}");
        let code = expected.iter().any(|finding| finding.starts_with("error")).into();
        let report = Project::with(&[("k.cu", &source)]).json("--arch 80,90", code);
        let wide = list(&report, "kernels").iter().map(|kernel| &kernel["launches"][0]["runs"]);
        assert_eq!(Vec::from_iter(wide), runs, "{question}");
        assert_eq!(findings(&report), expected, "{question}");
    }
}

#[test]
fn a_carveout_in_the_host_code_counts() {
    let source = "__global__ void k() {}\n__global__ void other() {}\nvoid run() {\n\
        cudaFuncSetAttribute(k, cudaFuncAttributePreferredSharedMemoryCarveout, 0);\n\
        cudaFuncSetAttribute(other, cudaFuncAttributeMaxDynamicSharedMemorySize, 8000);\n\
        k<<<999, 256, 8000>>>(); other<<<999, 256, 8000>>>(); }";
    let report = Project::with(&[("k.cu", source)]).json("--arch 86", 0);
    assert_eq!(["k", "other"].map(|name| &kernel(&report, name)["occupancy"]["blocks_per_sm"]), [1, 6]);
}

#[test]
fn another_files_launch_reaches_neither_a_static_namesake_nor_another_architectures_build() {
    let config = "archs = [80, 90]\n[[when]]\narchs = 80\nflags = '-DN=256'\n[[when]]\narchs = 90\nflags = '-DN=512'";
    let project = Project::with(&[
        ("nvocc.toml", config),
        ("a.cu", "static __global__ void k() {}\nvoid a() { k<<<9, N / 2>>>(); }"),
        ("b.cu", "__global__ void __launch_bounds__(N) k() {}"),
        ("c.cu", "__global__ void k();\nvoid c() { k<<<9, N>>>(); }"),
    ]);
    let report = project.json("", 0);
    let blocks = |kernel| list(kernel, "launches").iter().map(|launch| &launch["block"][0]).collect::<Vec<_>>();
    assert_eq!(
        json!(list(&report, "kernels").iter().map(blocks).collect::<Vec<_>>()),
        json!([[128], [256], [256], [512]])
    );
}

#[test]
fn a_launch_that_only_the_hosts_pass_or_a_flag_spells_out_is_read() {
    let kernel = "__global__ void __launch_bounds__(256) k() {}\n";
    let project = Project::with(&[
        ("k.cu", &format!("{kernel}#ifndef __CUDA_ARCH__\n#include \"host.h\"\n#endif")),
        ("host.h", ""),
    ]);
    project.run("--arch 80").exits(0);
    project.write("host.h", "void run() { k<<<9, 512>>>(); }");
    assert_eq!(findings(&project.json("--arch 80", 1)), ["error cannot-launch"]);
    project.write("k.cu", format!("{kernel}void run() {{ k SHAPE (); }}"));
    project.write("nvocc.toml", "flags = ['-DSHAPE=<<<9\\,512>>>']");
    assert_eq!(findings(&project.json("--arch 80", 1)), ["error cannot-launch"]);
}

#[test]
fn a_launch_must_ask_for_a_cluster_that_its_kernel_allows() {
    let run = "void run() { cudaLaunchAttribute own{cudaLaunchAttributeClusterDimension}; own.val.clusterDim = {4, 1, 1};\n\
        cudaLaunchConfig_t config{dim3(800), dim3(512), 0, 0, &own, 1}; cudaLaunchKernelEx(&config, k); }";
    for (attribute, code) in [
        ("__cluster_dims__(2, 1, 1)", 1),
        ("__cluster_dims__(4, 1, 1)", 0),
        ("__launch_bounds__(512, 1, 2)", 1),
        ("__launch_bounds__(512, 1, 4)", 0),
    ] {
        let report =
            Project::with(&[("k.cu", &format!("__global__ void {attribute} k() {{}}\n{run}"))]).json("--arch 90", code);
        assert_eq!(findings(&report), ["error cannot-launch"][..code as usize], "{attribute}");
    }
}

#[test]
fn no_way_to_launch_a_kernel_is_lost() {
    let declared = "#include <cuda_runtime.h>\nextern \"C\" __global__ void big(float*, int);\n";
    let node = "void add(cudaGraph_t graph) { cudaKernelNodeParams p = {}; p.func = (void*)big; p.gridDim = 9; p.blockDim = 1024;\n\
        cudaGraphNode_t added; cudaGraphAddKernelNode(&added, graph, nullptr, 0, &p); }";
    let call = "void other(void** all) { cudaLaunchKernel((void*)big, dim3(9), dim3(1024), all, 0, 0); }";
    let throwing = "#include <stdexcept>\n#define OK(x) if (auto e = x) throw std::runtime_error(cudaGetErrorString(e))\n\
        template <class K> int go(K k, int threads) { try { k<<<9, threads>>>(0, 9); OK(cudaGetLastError()); } catch (...) { return 1; } return 0; }\n\
        int main() { return go(big, 256) + go(big, 1024); }";
    for (file, code, command, finding) in [
        ("graph.cu", node, "check", "error cannot-launch"),
        ("main.cu", throwing, "check", "error cannot-launch"),
        ("host.cpp", call, "build --exec -- nvcc -c -arch=sm_80 k.cu host.cpp", "error cannot-launch"),
        // Nothing shows that a build compiles it.
        ("host.cpp", call, "check", "warning launch-may-fail"),
    ] {
        let project = Project::with(&[("k.cu", &(launching(256) + "// __CUDA_ARCH__")), ("nvocc.toml", "archs = 80")]);
        project.write(file, format!("{declared}{code}"));
        let report = project.json(command, finding.starts_with("error").into());
        assert_eq!(
            (findings(&report), &report["findings"][0]["launch_file"]),
            (vec![finding.to_owned()], &file.into())
        );
    }
}

#[test]
fn a_launch_through_a_table_of_a_file_without_launches_leaves_doubt() {
    let table = "extern \"C\" __global__ void big(float*, int);\nvoid* table[] = {(void*)big};";
    let caller =
        "extern void* table[];\nvoid any(int n, void** all) { cudaLaunchKernel(table[n], 9, 1024, all, 0, 0); }";
    let project = Project::with(&[("k.cu", &launching(256)), ("table.cu", table), ("nvocc.toml", "archs = 80")]);
    assert_eq!(figures(&project.json("", 0), "launches_known"), ["true"]);
    project.write("any.cu", caller);
    assert_eq!(figures(&project.json("", 0), "launches_known"), ["false"]);
}

#[test]
fn what_a_kernel_requires_of_its_launch_is_read_from_its_code() {
    let trade = |wanted: u32| {
        format!(
            "__global__ void __launch_bounds__(384, 1) k() {{\n\
             if (threadIdx.x < 128) asm volatile(\"setmaxnreg.dec.sync.aligned.u32 40;\");\n\
             else asm volatile(\"setmaxnreg.inc.sync.aligned.u32 {wanted};\"); }}"
        )
    };
    let sync = "#include <cooperative_groups.h>\n__device__ INLINING void sync() { cooperative_groups::this_grid().sync(); }\n\
        __global__ void k() { sync(); }";
    for (kernel, expected) in [
        (trade(232), &[][..]),
        (trade(240), &["error register-pool"]),
        ("__global__ void __cluster_dims__() k() {}".to_owned(), &["error cannot-launch"]),
        (sync.replace("INLINING", ""), &["error cannot-launch"]),
        (sync.replace("INLINING", "__noinline__"), &["warning launch-may-fail"]),
    ] {
        let project = Project::with(&[("k.cu", &format!("{kernel}\nint main() {{ k<<<8, 384>>>(); }}"))]);
        let code = expected.iter().any(|finding| finding.starts_with("error")).into();
        assert_eq!(findings(&project.json("k.cu --arch 90a", code)), expected, "{kernel}");
    }
}

#[test]
fn an_opt_in_counts_wherever_it_may_have_run() {
    for (before, in_main, code) in [
        ("", "", 1),
        ("", "OPT_IN;", 0),
        ("void init() { OPT_IN; }", "init();", 0),
        ("void unused() { OPT_IN; }", "", 1),
        ("static int status = OPT_IN;", "", 0),
        ("#include <mutex>\nstd::once_flag once;", "std::call_once(once, [] { OPT_IN; });", 0),
        ("bool is_done;", "if (!is_done) OPT_IN;", 0),
    ] {
        let source = format!("__global__ void k() {{}}\n{before}\nint main() {{ {in_main} k<<<99, 256, 65536>>>(); }}");
        let source =
            source.replace("OPT_IN", "cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536)");
        Project::with(&[("k.cu", &source)]).run("k.cu --arch 90 --deny-warnings").exits(code);
    }
}

#[test]
fn two_choices_of_the_input_may_go_together() {
    for (then, expected) in [
        ("big<<<9, threads>>>(p, 9);", &["error cannot-launch"][..]),
        ("if (cudaMemset(p, 0, 4)) return; big<<<9, threads>>>(p, 9);", &["error cannot-launch"]),
        ("if (rows > 64) big<<<9, threads>>>(p, 9); else small<<<9, threads>>>(p);", &[]),
        (
            "if (rows * rows > 4096) big<<<9, threads>>>(p, 9); else small<<<9, threads>>>(p);",
            &["warning launch-may-fail"],
        ),
    ] {
        let run = format!("void run(float* p, int rows) {{ int threads = rows <= 64 ? 1024 : 256; {then} }}");
        let project = Project::with(&[("k.cu", &format!("{SMALL}{}{run}", heavy("big", 90, "")))]);
        let code = expected.iter().any(|finding| finding.starts_with("error")).into();
        assert_eq!(findings(&project.json("--arch 80", code)), expected, "{then}");
    }
}

#[test]
fn a_constant_counts_only_where_the_program_means_it() {
    let go = "static __attribute__((noinline)) void go(float* p, int blocks) { small<<<blocks, 64>>>(p); }";
    for (code, expected) in [
        ("void run(float* p, int* size) { go(p, size ? *size : 0); }", "[64,1,1]"),
        (
            "void run(float* p, long n) { dim3 block(32, n); cudaMemset(p, 0, 4); switch ((int)n) { case 8: small<<<9, block>>>(p); } }",
            "[32,8,1]",
        ),
    ] {
        let report = Project::with(&[("k.cu", &format!("{SMALL}{go}\n{code}"))]).json("--arch 80 --deny-warnings", 0);
        let blocks = list(kernel(&report, "small"), "launches").iter().map(|launch| launch["block"].to_string());
        assert_eq!(Vec::from_iter(blocks), [expected]);
    }
}
