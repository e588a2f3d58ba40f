//! A small host program, and how one is drawn at random.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kernel {
    Light,
    /// Its launch bounds allow 256 threads.
    Bounded,
    /// Its registers allow 512 threads, and not 1,024.
    Heavy,
    /// It has 16 KiB of static shared memory.
    Tiled,
}

#[derive(Clone, Debug)]
pub enum Condition {
    InputIsOdd,
    InputIsLarge,
    /// From `cudaGetDeviceProperties`.
    MajorIs9,
    /// The same, from a function of another file.
    OtherFileSaysMajorIs9,
    /// From `cudaDeviceGetAttribute`.
    GpuHasShared(u32),
    /// From `cudaFuncGetAttributes`.
    KernelTakes(Kernel, u32),
    /// It makes the opt-in, and holds if that succeeded.
    OptsIn(Kernel, u32),
    ThreadsPass(u32),
}

#[derive(Clone, Debug)]
pub enum Choice<T> {
    Always(T),
    Either(Condition, T, T),
}

#[derive(Clone, Copy, Debug)]
pub enum Size {
    Constant(u32),
    /// The function's `threads` for a block, and its `bytes` for shared memory.
    Parameter,
}

#[derive(Clone, Debug)]
pub struct Launch {
    /// Unique in the program. It is the line that the source gives the launch.
    pub line: u32,
    pub kernel: Choice<Kernel>,
    pub block: Choice<Size>,
    pub shared: Choice<Size>,
    pub has_chevrons: bool,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Launch(Launch),
    OptIn(Kernel, Size),
    If(Condition, Vec<Statement>, Vec<Statement>),
    ReturnIf(Condition),
    Twice(Vec<Statement>),
    /// Of an earlier helper, with its `threads` and `bytes`.
    Call(usize, Size, Size),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Linkage {
    Static,
    NotInlined,
    Exported,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub helpers: Vec<(Linkage, Vec<Statement>)>,
    pub main: Vec<Statement>,
    /// Some of what decides its launches lies outside its file.
    pub has_other_files: bool,
}

/// What `main` has in place of parameters.
pub const MAIN_SIZES: [u32; 2] = [128, 0];

const FIRST_LINE: u32 = 1000;
const KERNELS: [Kernel; 4] = [Kernel::Light, Kernel::Bounded, Kernel::Heavy, Kernel::Tiled];
const BLOCKS: [u32; 9] = [64, 128, 256, 256, 512, 512, 1024, 1024, 2048];
const KIB: [u32; 9] = [0, 0, 0, 8, 40, 64, 96, 160, 400];

impl<T> Choice<T> {
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Either(..))
    }
}

impl Program {
    pub fn random(random: &mut Rng) -> Self {
        let (has_other_files, favourite) = (random.u8(..4) == 0, random.choice(KERNELS).unwrap());
        let mut author = Author { random, has_other_files, favourite, helpers: 0, line: FIRST_LINE };
        let mut helpers = Vec::new();
        for _ in 0..author.random.u8(..3) {
            let linkages = [Linkage::Static, Linkage::NotInlined, Linkage::Exported];
            helpers.push((author.one_of(&linkages[..2 + usize::from(has_other_files)]), author.statements(1)));
            author.helpers += 1;
        }
        let mut main = author.statements(2);
        for helper in 0..helpers.len() {
            let (at, call) = (author.random.usize(..=main.len()), author.call(helper));
            main.insert(at, call);
        }
        Self { helpers, main, has_other_files }
    }

    pub fn retain_launches(&mut self, stays: &dyn Fn(&Launch) -> bool) {
        for body in self.helpers.iter_mut().map(|(_, body)| body).chain([&mut self.main]) {
            retain_launches(body, stays);
        }
    }
}

fn retain_launches(body: &mut Vec<Statement>, stays: &dyn Fn(&Launch) -> bool) {
    body.retain(|statement| !matches!(statement, Statement::Launch(launch) if !stays(launch)));
    for statement in body {
        match statement {
            Statement::If(_, then, otherwise) => {
                [then, otherwise].into_iter().for_each(|arm| retain_launches(arm, stays))
            }
            Statement::Twice(body) => retain_launches(body, stays),
            _ => {}
        }
    }
}

struct Author<'a> {
    random: &'a mut Rng,
    has_other_files: bool,
    /// Most statements are about one kernel, so that they bear on each other.
    favourite: Kernel,
    helpers: usize,
    line: u32,
}

impl Author<'_> {
    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    fn kernel(&mut self) -> Kernel {
        if self.random.u8(..4) == 0 { self.one_of(&KERNELS) } else { self.favourite }
    }

    fn threads(&mut self) -> Size {
        if self.random.u8(..4) == 0 { Size::Parameter } else { Size::Constant(self.one_of(&BLOCKS)) }
    }

    fn bytes(&mut self) -> Size {
        if self.random.u8(..4) == 0 { Size::Parameter } else { Size::Constant(self.one_of(&KIB) << 10) }
    }

    fn choice<T>(&mut self, draw: fn(&mut Self) -> T) -> Choice<T> {
        match self.condition() {
            // C++ leaves the order of a call's arguments open, so none has an effect.
            Condition::OptsIn(..) => Choice::Always(draw(self)),
            condition if self.random.u8(..4) == 0 => Choice::Either(condition, draw(self), draw(self)),
            _ => Choice::Always(draw(self)),
        }
    }

    fn condition(&mut self) -> Condition {
        match self.random.u8(..7 + 2 * u8::from(self.has_other_files)) {
            0 => Condition::InputIsOdd,
            1 => Condition::InputIsLarge,
            2 => Condition::MajorIs9,
            3 => Condition::GpuHasShared(self.one_of(&KIB[6..]) << 10),
            4 => Condition::KernelTakes(self.kernel(), self.one_of(&[512, 1024])),
            5 => Condition::OptsIn(self.kernel(), self.one_of(&KIB[5..]) << 10),
            6 => Condition::ThreadsPass(self.one_of(&[256, 512])),
            _ => Condition::OtherFileSaysMajorIs9,
        }
    }

    fn launch(&mut self, kernel: Choice<Kernel>, block: Choice<Size>, shared: Choice<Size>) -> Statement {
        self.line += 1;
        Statement::Launch(Launch { line: self.line, kernel, block, shared, has_chevrons: self.random.u8(..4) > 0 })
    }

    fn call(&mut self, helper: usize) -> Statement {
        Statement::Call(helper, self.threads(), self.bytes())
    }

    /// A launch that only some GPUs start, as a careful program makes it.
    fn demanding(&mut self) -> Statement {
        let (kernel, bytes) = (self.kernel(), self.one_of(&KIB[5..8]) << 10);
        let [block, shared] = [256, bytes].map(|size| Choice::Always(Size::Constant(size)));
        let then =
            vec![Statement::OptIn(kernel, Size::Constant(bytes)), self.launch(Choice::Always(kernel), block, shared)];
        let fitting = [Condition::GpuHasShared(bytes + (16 << 10)), Condition::OptsIn(kernel, bytes), self.condition()];
        Statement::If(self.random.choice(fitting).unwrap(), then, self.statements(0))
    }

    fn statements(&mut self, depth: u32) -> Vec<Statement> {
        (0..self.random.u32(1..=2 + depth)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> Statement {
        match self.random.u8(..if depth > 0 { 16 } else { 8 }) {
            0 | 1 => Statement::OptIn(self.kernel(), self.bytes()),
            2 if self.helpers > 0 => {
                let helper = self.random.usize(..self.helpers);
                self.call(helper)
            }
            8 => Statement::ReturnIf(self.condition()),
            9 => Statement::Twice(self.statements(depth - 1)),
            10 | 11 => self.demanding(),
            12.. => Statement::If(self.condition(), self.statements(depth - 1), self.statements(depth - 1)),
            _ => {
                let (kernel, block, shared) =
                    (self.choice(Self::kernel), self.choice(Self::threads), self.choice(Self::bytes));
                self.launch(kernel, block, shared)
            }
        }
    }
}
