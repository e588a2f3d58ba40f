//! How the cost of many budgets grows with the kernels. Logs stand in for kernels, so nothing is compiled.

use crate::cases::row;
use crate::workload::Workload;

const BUDGETS: usize = 500;
const KERNELS: usize = 700;

fn log(kernels: usize) -> String {
    let record = |number: usize| {
        let name = format!("kernel_{number}");
        let symbol = format!("_Z{}{name}IfLi{}EEvPKT_PS0_i", name.len(), number % 64);
        format!(
            "ptxas info    : Compiling entry function '{symbol}' for 'sm_90'\n\
             ptxas info    : Function properties for {symbol}\n    \
             0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n\
             ptxas info    : Used 32 registers, used 0 barriers\n"
        )
    };
    (0..kernels).map(record).collect()
}

pub fn run(work: &Workload) {
    work.write("budgets/one.log", &log(KERNELS));
    work.write("budgets/ten.log", &log(10 * KERNELS));
    for pattern in ["kernel_N", "*_N<*"] {
        let budget = |number: usize| {
            format!("[[budget]]\nkernels = '{}'\nmax-registers = 64\n", pattern.replace('N', &number.to_string()))
        };
        work.write("budgets/nvocc.toml", &String::from_iter((0..BUDGETS).map(budget)));
        let [one, ten] = ["one", "ten"]
            .map(|name| work.median(11, &format!("cd budgets; exec $NVOCC check {name}.log 2> /dev/null")));
        let case = format!("{BUDGETS} budgets like `{pattern}`, {} kernels", 10 * KERNELS);
        row(&case, ten.seconds, &format!("{KERNELS} kernels"), one.seconds, "12");
    }
}
