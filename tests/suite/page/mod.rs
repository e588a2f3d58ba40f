//! The HTML page, as a person uses it in a browser.

mod browser;

use serde_json::{Value, json};

use crate::formats::hostile_project;
use crate::reading::{instantiation, reported, save, saved, site};
use crate::support::*;
use browser::Browser;

const CONFIG: &str = "[[budget]]\nmax-registers = { warn = 40, deny = 64 }\n\
                      [[budget]]\nkernels = 'wide'\nmin-occupancy = 62.5";
const CHOSEN: &str = "#chosen-name";
const LINES: &str = "#kernels tbody tr";
const CURRENT: &str = "#kernels [aria-current] td";

/// Both count from 1.
fn cell(line: usize, column: usize) -> String {
    format!("{LINES}:nth-child({line}) td:nth-child({column})")
}

fn heading(column: usize) -> String {
    format!("#kernels th:nth-child({column}) button")
}

/// On sm_80 and sm_90, launched with 256 threads.
fn on_both(symbol: &str, registers: [u32; 2], line: u32) -> [Value; 2] {
    [0, 1].map(|index| saved(symbol, [80, 90][index], registers[index], line, json!([site(90, Some(256))])))
}

/// Worst first: `wide` has errors, `warm` has a warning on sm_90, and registers limit `tile<1>` as shared memory does `tile<2>`.
fn few_kernels() -> Vec<Value> {
    let mut shared = on_both(&instantiation("tile", 2), [20, 20], 3);
    shared.iter_mut().for_each(|kernel| kernel["static_shared"] = 48000.into());
    let registers = on_both(&instantiation("tile", 1), [40, 40], 3);
    [on_both("wide", [91, 72], 1), on_both("warm", [32, 48], 2), registers, shared, on_both("calm", [16, 16], 4)]
        .concat()
}

/// 6,677 kernels. Their names are long, alike and in scopes, so that the page has to shorten them.
fn many_kernels() -> Vec<Value> {
    let kernel = |index: u32| {
        let (family, member) = (index / 20, index % 20);
        let name = format!("strided_batched_matrix_product_with_fused_epilogue_number_{family}");
        let symbol = match family % 2 {
            0 => format!("_ZN7library6detail{}{name}ILN7library6LayoutE{member}EdLb1EEEvPf", name.len()),
            _ => format!("{name}_for_{member}_rows_of_the_left_operand"),
        };
        saved(
            &symbol,
            90,
            if index.is_multiple_of(97) { 70 } else { 16 + index % 24 },
            family * 20 + member * (family % 2),
            json!([]),
        )
    };
    (0..6677).map(kernel).collect()
}

fn rendered(kernels: &[Value]) -> Project {
    let project = reported(kernels, CONFIG);
    project.run("r.json -o r.html").exits(1);
    project
}

/// With these further fields in the report, and no budgets.
fn rendered_with(kernels: &[Value], fields: Value, code: i32) -> Project {
    let project = reported(kernels, "");
    let mut report: Value = serde_json::from_str(&project.read("r.json")).unwrap();
    report.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    project.write("r.json", report.to_string());
    project.run("r.json -o r.html").exits(code);
    project
}

#[test]
fn a_reload_back_and_a_link_show_the_same() {
    let project = rendered(&few_kernels());
    let Some(mut page) = Browser::start(&project) else { return };
    let look = |page: &mut Browser<'_>| {
        let controls =
            page.strings("[$('#filter').value, $('#view').value, $('#arch').value, '' + $('#flagged').checked]");
        (page.text(CHOSEN), controls.join(" "), page.texts(LINES), page.texts("[aria-sort]"))
    };
    let mut history = vec![look(&mut page)];
    let steps: [&dyn Fn(&mut Browser<'_>); 5] = [
        &|page| page.click(&cell(2, 5)),
        &|page| page.select("#view", "registers"),
        &|page| page.select("#arch", "sm_90"),
        &|page| page.click("#flagged"),
        &|page| {
            page.click(&heading(1));
            // Typing makes no entry of its own.
            page.filter("w");
            page.filter("war");
        },
    ];
    for step in steps {
        step(&mut page);
        history.push(look(&mut page));
    }
    let last = history[5].clone();
    assert_eq!((&*last.0, &*last.1), ("warm on sm_90", "war registers sm_90 true"));
    assert_eq!(last.2, ["warm|256|launch|48"]);
    page.reload();
    assert_eq!(look(&mut page), last);
    for earlier in history[..5].iter().rev() {
        page.go(-1);
        assert_eq!(look(&mut page), *earlier);
    }
    page.go(2);
    assert_eq!(look(&mut page), history[2]);

    // In a later report, the kernel has another line, other figures and another rank.
    let address = page.value("location.hash").as_str().unwrap().to_owned();
    save(&project, &[on_both("new", [200, 200], 1), on_both("calm", [99, 99], 2), on_both("warm", [8, 8], 9)].concat());
    project.run("r.json -o later.html").exits(1);
    page.open(&format!("later.html{address}"));
    assert_eq!((page.text(CHOSEN), page.text(CURRENT)), ("warm on sm_90".into(), "warm".into()));
    assert!(page.texts("#missing").is_empty());
    page.open("r.html#kernel=tile<2>&on=sm_90");
    assert_eq!((page.text(CHOSEN), page.text(CURRENT)), ("tile<2> on sm_90".into(), "tile<2>".into()));
    page.open("later.html#kernel=gone&view=constructor&arch=sm_1&sort=-&on=%");
    assert!(page.text("#missing").contains("not in this report") && page.texts(LINES).len() == 3);
}

#[test]
fn the_keyboard_leads_from_a_finding_to_its_kernel_and_on() {
    let project = rendered(&few_kernels());
    let Some(mut page) = Browser::start(&project) else { return };
    assert_eq!(page.texts("#findings a"), ["wide", "wide", "warm"]);
    page.press("Tab Tab Tab Tab Enter");
    assert_eq!((page.text(CHOSEN), page.text(":focus")), ("warm on sm_90".into(), "48".into()));
    assert!(page.sees(":focus") && page.sees("#charts"));
    page.press("ArrowLeft ArrowDown Enter ArrowDown");
    assert_eq!((page.text(CHOSEN), page.text(CURRENT)), ("tile<2> on sm_80".into(), "tile<2>".into()));
    page.press("ArrowDown End");
    assert_eq!(page.text(CHOSEN), "calm on sm_80");
    // A run of arrow keys is one step back.
    page.go(-1);
    assert_eq!(page.text(CHOSEN), "warm on sm_90");

    page.filter("calm");
    page.click("#findings a");
    assert_eq!((page.text(CURRENT), page.text("#count")), ("wide".into(), "5 of 5 kernels".into()));
}

#[test]
fn a_row_of_the_ranking_leads_to_its_kernel() {
    let shape = |threads: u32| json!({ "block": [threads, 1, 1], "count": 1, "nanoseconds": 1000 });
    let ran = |name: &str, symbol: &str, library: Option<&str>| json!({ "name": name, "symbol": symbol, "library": library, "arch": "sm_90", "shapes": [shape(64), shape(128)] });
    let kernels = [
        ran("tile<1>", &instantiation("tile", 1), None),
        ran("calm", "calm", None),
        ran("gemm", "gemm", Some("cuBLAS")),
    ];
    let project = rendered_with(&few_kernels(), json!({ "run": { "exit_code": 0, "kernels": kernels } }), 0);
    let Some(mut page) = Browser::start(&project) else { return };
    page.press("Tab Tab Enter");
    assert_eq!((page.text(CHOSEN), page.text(CURRENT)), ("tile<1> on sm_90".into(), "tile<1>".into()));
    page.click(".ranking tr:nth-child(4) td:nth-child(3)");
    assert_eq!(page.text(CHOSEN), "calm on sm_90");
    page.filter("gemm");
    assert_eq!(page.texts(".ranking .found"), ["gemm", "↳"]);
    assert_eq!(page.text("#count"), "0 of 5 kernels; 2 rows marked above");
}

#[test]
fn the_charts_label_the_step_draw_the_broken_limit_and_answer_the_pointer() {
    let project = rendered(&few_kernels());
    let Some(mut page) = Browser::start(&project) else { return };
    let registers = "#charts svg:nth-child(2)";
    let labels = format!("{registers} :is(.budget-label, .step-label)");
    assert_eq!(page.texts(&labels), ["budget 62.5%", "budget 64", "48 registers reach 62.5%"]);
    page.hover(registers, 0.4);
    assert_eq!(page.texts(".readout"), ["", "81–128 registers: 25%, 2 blocks", ""]);
    page.hover("#charts svg", 0.215);
    assert_eq!(page.texts(".readout"), ["128 threads: 31.3%, 5 blocks", "", ""]);
    page.click(registers);
    page.press("ArrowLeft");
    assert_eq!(page.texts(".readout")[1], "65–80 registers: 37.5%, 3 blocks");

    page.click(&cell(2, 5));
    assert_eq!(page.texts(&labels), ["budget 40", "40 registers reach 75%"]);
    // The step is at 40 registers too, and the kernel at 48.
    let places = page.value(&format!("['.budget', '.step', '.point'].map((own) => $('{registers} ' + own)).map((own) => +(own.getAttribute('x1') ?? own.getAttribute('cx')))"));
    assert!(places[0] == places[1] && places[0].as_f64() < places[2].as_f64(), "{places}");

    project.run("calc --arch 80 --registers 91 --block-size 256 --want-blocks 5 -o calc.html");
    page.open("calc.html");
    assert_eq!(page.texts(&labels), ["budget 62.5%", "48 registers reach 62.5%"]);
}

#[test]
fn a_launch_redraws_the_charts() {
    let launches = json!([site(900, Some(32)), site(901, Some(256)), site(902, None)]);
    let project = rendered_with(&[saved("k", 80, 24, 1, launches)], json!({}), 0);
    let Some(mut page) = Browser::start(&project) else { return };
    let launches = ["k.cu:900|32|unknown|0|50%", "k.cu:901|256|unknown|0|100%", "k.cu:902|unknown|unknown|0|?"];
    assert_eq!(page.texts("#launches tbody tr"), launches);
    assert_eq!(page.value("$('svg').ariaLabel"), "Threads per block: 32, at 50%");
    page.click("#launches tbody tr:nth-child(2)");
    assert_eq!(page.value("$('svg').ariaLabel"), "Threads per block: 256, at 100%");
}

#[test]
fn a_familys_cell_picks_its_worst_member_and_marks_stay_with_their_figure() {
    let project = rendered(&few_kernels());
    let Some(mut page) = Browser::start(&project) else { return };
    let marks =
        "$$('#kernels td').map((own) => [own, getComputedStyle(own, own.cellIndex ? '::before' : '::after').content])
        .filter(([, mark]) => mark != 'none').map(([own, mark]) => own.textContent + mark.replace(/[\"\\s]/g, ''))";
    assert_eq!(page.strings(marks), ["wide✖", "25%✖", "37.5%✖", "warm▲"]);
    page.click(&cell(3, 5));
    assert_eq!(page.text(CHOSEN), "tile<2> on sm_90");

    page.select("#view", "registers");
    assert_eq!(page.strings(marks), ["wide✖", "91✖", "72✖", "warm▲", "48▲"]);
    page.click(&cell(3, 5));
    assert_eq!((page.text(CHOSEN), page.text(&cell(3, 5))), ("tile<1> on sm_90".into(), "20–40".into()));

    page.select("#view", "figures");
    page.select("#arch", "sm_80");
    page.filter("tile");
    assert_eq!(page.texts(LINES), ["tile<*> ×2|sm_80|20–40|0|0|0–48000|256|launch|37.5–75%|smem, regs"]);
    for (column, worst) in [(3, "tile<1>"), (6, "tile<2>"), (3, "tile<1>"), (10, "tile<2>")] {
        page.click(&cell(1, column));
        assert_eq!(page.text(CHOSEN), format!("{worst} on sm_80"), "column {column}");
    }
    let legend = page.text("#legend");
    assert!(["✖ error", "▲ warning", "• note", "N+", "≤N", "?:", "×N"].iter().all(|mark| legend.contains(mark)));
}

#[test]
fn a_regression_marks_the_figure_that_moved_and_its_change_is_a_link() {
    let mut kernels = few_kernels();
    let project = reported(&kernels, "");
    project.run("baseline r.json").exits(0);
    kernels.last_mut().unwrap()["stack"] = 64.into();
    save(&project, &kernels);
    project.run("r.json -o r.html").exits(1);
    let Some(mut page) = Browser::start(&project) else { return };
    page.click(&cell(2, 4));
    page.click("#changes a");
    assert_eq!(page.text(CHOSEN), "calm on sm_90");
    page.select("#view", "figures");
    assert_eq!(page.texts("[data-mark]"), ["calm", "64"]);
}

#[test]
fn thousands_of_kernels_can_be_found_sorted_and_read_in_a_narrow_window() {
    let project = rendered(&many_kernels());
    let Some(mut page) = Browser::start(&project) else { return };
    assert_eq!(page.text("#count"), "6677 of 6677 kernels");

    // Every name that the table or a finding prints, against the kernel that it stands for.
    let missed = page.value(
        "const printed = $$('#findings a').map((link) => [link.text, KERNELS.find(({ id }) => link.hash.includes(id))]);
         for (const line of foldedLines(listedRows(stateOf('')), EVERY_FIGURE).flatMap((line) => [line, ...line.members ?? []]))
             printed.push([line.label, line.rows[0].kernel]);
         ({ names: printed.length, cut: printed.filter(([name, kernel]) => !kernel.names.name.includes(name)).length,
            missed: printed.filter(([name, kernel]) => !matching([kernel], name).length).length })",
    );
    assert!(missed["names"].as_u64() > Some(6677) && missed["cut"].as_u64() > Some(6000), "{missed}");
    assert_eq!(missed["missed"], 0);
    for printed in [&*cell(1, 1), &cell(2, 1), "#findings a", "#findings li:last-child a"] {
        page.filter(" ");
        let name = page.text(printed);
        page.filter(&name);
        assert!((1..=20).contains(&page.texts(LINES).len()), "{name}: {}", page.text("#count"));
    }

    page.filter(" ");
    page.click(&cell(1, 3));
    page.press("End");
    let last = page.text(CHOSEN);
    for most_or_least in ["70", "16"] {
        page.click(&heading(3));
        assert!(page.text(&cell(1, 3)).contains(most_or_least) && page.sees(&cell(1, 1)));
        assert_eq!(page.text(CHOSEN), last);
    }
    page.reload();
    assert!(page.text(CHOSEN) == last && page.sees(CURRENT));

    page.resize(380, 700);
    page.select("#view", "figures");
    page.click(CURRENT);
    page.press(&["ArrowRight"; 9].join(" "));
    assert!(page.value("$('#kernels').parentElement.scrollLeft").as_f64() > Some(100.0));
    assert!(page.sees(":focus") && page.sees(CURRENT));
    assert_eq!(page.value("document.documentElement.scrollWidth <= innerWidth"), true);
}

#[test]
fn it_says_which_gpus_load_each_kernel() {
    let module = |unit: &str, kernels: &[&str], images: &[(&str, &str)]| {
        let images = images.iter().map(|(kind, arch)| json!({ "kind": kind, "arch": arch, "needs": "12.0" }));
        json!({ "unit": unit, "kernels": kernels, "images": Vec::from_iter(images) })
    };
    let mut kernels = [&on_both("both", [16, 16], 1)[..], &on_both("newer", [16, 16], 2)[1..]].concat();
    for name in ["both", "narrow"] {
        kernels.push(saved(name, 75, 16, 3, json!([])));
        kernels.last_mut().unwrap()["unit"] = format!("{name}.o").into();
    }
    let modules = [
        module("k.cu", &["both", "newer"], &[("machine-code", "sm_80"), ("ptx", "sm_90")]),
        module("both.o", &["both"], &[("machine-code", "sm_75")]),
        module("narrow.o", &["narrow"], &[("machine-code", "sm_75")]),
    ];
    let project = rendered_with(&kernels, json!({ "modules": modules }), 0);
    project.write("nvocc.toml", "gpus = ['T4', 'A100', 'H100']");
    project.run("r.json -o r.html").exits(1);
    let Some(mut page) = Browser::start(&project) else { return };
    page.click("#findings li:nth-child(2) a");
    assert_eq!(page.text(CHOSEN), "narrow on sm_75");
    page.click(&heading(1));
    let lines = [
        "both in both.o|machine code|elsewhere|elsewhere",
        "both in k.cu|elsewhere|machine code|JIT",
        "narrow|machine code|nothing|nothing",
        "newer|nothing|left out|JIT",
    ];
    assert_eq!(page.texts(LINES), lines);
    assert_eq!(page.texts("[data-mark=error]"), ["nothing"; 3]);
    page.click(&cell(4, 4));
    let answers = [
        "sm_75 (Tesla T4)|nothing",
        "sm_80 (A100)|its module loads, but has no such kernel there",
        "sm_90 (H100)|JIT; needs driver 12.0 (525) or later",
    ];
    assert_eq!(page.texts("#loading tbody tr"), answers);
    assert!(page.text("#loops .absent").contains("--sass"));
}

#[test]
fn a_name_that_fits_several_kernels_lists_them() {
    let symbols =
        ["left", "right"].map(|side| format!("a_long_name_whose_middle_is_cut_{side}_in_a_message_on_loading"));
    let kernels =
        [&symbols[0], &symbols[1], "other"].map(|symbol| saved(symbol, 80, 16, symbol.len() as u32, json!([])));
    let images = [json!({ "kind": "machine-code", "arch": "sm_80" })];
    let module = json!({ "unit": "k.cu", "kernels": symbols, "images": images, "wanted": ["sm_75"] });
    let project = rendered_with(&kernels, json!({ "modules": [module] }), 1);
    let Some(mut page) = Browser::start(&project) else { return };
    page.click("#findings a");
    assert_eq!(
        (page.text("#count"), page.texts("[data-mark]").join(" ")),
        ("2 of 3 kernels".into(), "nothing nothing".into())
    );
}

#[test]
fn a_plain_check_shows_the_loops_of_the_chosen_kernel() {
    if !NVCC.with_file_name("nvdisasm").exists() {
        return skip("nvdisasm is not installed");
    }
    let nested = "extern \"C\" __global__ void nested(double* p, int n) {\n\
                  _Pragma(\"unroll 1\") for (int i = 0; i < n; i++) { __syncthreads();\n\
                  _Pragma(\"unroll 1\") for (int k = 0; k < n; k++) p[k + threadIdx.x] *= p[i]; } }\n";
    let project = Project::with(&[("k.cu", &format!("{SMALL}{nested}"))]);
    project.run("--arch 80 -o r.html").exits(0);
    let Some(mut page) = Browser::start(&project) else { return };
    page.filter("nested");
    let loops = page.texts("#loops tbody tr");
    assert_eq!(page.texts("#loops td:first-child"), ["outside loops", "loop 1", "loop 2"]);
    assert!(loops[1].contains("barriers 1") && loops[2].contains("FP64 1"), "{loops:?}");
    page.filter("small");
    assert_eq!(page.texts("#loops td:first-child"), ["outside loops"]);
    assert!(page.text("#loading .absent").contains("how it is shipped"));
}

#[test]
fn users_text_stays_text() {
    let project = hostile_project();
    let Some(mut page) = Browser::start(&project) else { return };
    page.click("#findings a");
    page.filter("<b>|x&y");
    page.reload();
    assert_eq!((page.text(CHOSEN), page.text(CURRENT)), ("k<b>|x&y on sm_80".into(), "k<b>|x&y".into()));
    assert_eq!(page.value("[document.title, document.images.length]"), json!(["CUDA kernels: failed", 0]));
}
