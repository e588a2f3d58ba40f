//! Modules and libraries, with their kernels and variables.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::Mutex;

use super::call::{Handle, Pointer, Text};
use super::client::{self, ask};
use super::protocol::{Configured, Question, Settings, Variable};
use super::status::{Result, Status};
use super::{device, lock, memory, runtime, system};

const FATBIN: u32 = 0xba55_ed50;
/// What nvcc puts around a fatbin, for the runtime.
const WRAPPER: u32 = 0x4662_43b1;
const ELF: u32 = u32::from_le_bytes(*b"\x7fELF");

enum Code {
    /// The runtime sends a fatbin only once one of its kernels is used.
    Unsent {
        address: usize,
        holder: String,
    },
    Numbered(usize),
}

struct Module {
    code: Code,
    kernels: BTreeMap<String, Handle>,
    /// Addresses and sizes.
    variables: BTreeMap<String, (usize, usize)>,
    /// Where the program keeps the address of each `__managed__` variable, with its symbol.
    managed: Vec<(usize, String)>,
}

struct Kernel {
    module: Handle,
    symbol: CString,
    number: Option<usize>,
    settings: Settings,
}

struct Registry {
    modules: BTreeMap<Handle, Module>,
    kernels: BTreeMap<Handle, Kernel>,
    /// The runtime's, by their addresses on the host: the module and the symbol.
    variables: BTreeMap<usize, (Handle, String)>,
    /// Each file that has registered a fatbin, and whether the command has heard of it.
    holders: BTreeMap<String, bool>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    modules: BTreeMap::new(),
    kernels: BTreeMap::new(),
    variables: BTreeMap::new(),
    holders: BTreeMap::new(),
});

/// No call gives an image's length, so its own header must. Also says whether a device link made it.
fn image_at(address: usize) -> Result<(Box<[u8]>, bool)> {
    fn field<T>(address: usize) -> Result<T> {
        Pointer(address as *mut T).read()
    }
    let table_end = |table: usize, size: usize| -> Result<usize> {
        let [size, count] = field::<[u16; 2]>(address + size)?.map(usize::from);
        Ok(field::<usize>(address + table)?.saturating_add(size * count))
    };
    let length = match field::<u32>(address)? {
        WRAPPER => return Ok((image_at(field(address + 8)?)?.0, field::<u32>(address + 4)? == 2)),
        FATBIN => field::<usize>(address + 8)?.saturating_add(16),
        ELF => table_end(0x20, 0x36)?.max(table_end(0x28, 0x3a)?),
        // SAFETY: any other image is text.
        _ => unsafe { system::bytes(address as *const c_char) }.len(),
    };
    if length > u32::MAX as usize {
        return Ok((Box::default(), false));
    }
    // SAFETY: the image's header gives this length.
    Ok((unsafe { std::slice::from_raw_parts(address as *const u8, length) }.into(), false))
}

fn register(address: usize, file: Option<String>) -> Result<usize> {
    let (image, is_linked) = image_at(address)?;
    ask(Question::Register { image: Some(image), file, is_linked })
}

pub fn from_memory(address: usize) -> Result<usize> {
    register(address, None)
}

pub fn from_file(path: usize) -> Result<usize> {
    let path = Pointer(path as *mut c_char).text()?;
    ask(Question::Register { image: std::fs::read(&path).ok().map(Into::into), file: Some(path), is_linked: false })
}

impl Registry {
    fn add(&mut self, code: Code) -> Handle {
        let module = Module { code, kernels: BTreeMap::new(), variables: BTreeMap::new(), managed: Vec::new() };
        let handle = Handle::new();
        self.modules.insert(handle, module);
        handle
    }

    fn module(&mut self, handle: Handle) -> Result<&mut Module> {
        self.modules.get_mut(&handle).ok_or(Status::INVALID_HANDLE)
    }

    fn kernel(&mut self, handle: Handle) -> Result<&mut Kernel> {
        self.kernels.get_mut(&handle).ok_or(Status::INVALID_HANDLE)
    }

    fn module_number(&mut self, handle: Handle) -> Result<usize> {
        let number = match &self.module(handle)?.code {
            Code::Numbered(number) => return Ok(*number),
            Code::Unsent { address, holder } => register(*address, Some(holder.clone()))?,
        };
        self.module(handle)?.code = Code::Numbered(number);
        for (path, is_told) in self.holders.iter_mut().filter(|(_, is_told)| !**is_told) {
            *is_told = ask::<()>(Question::Holder { path: path.clone() }).is_ok();
        }
        Ok(number)
    }

    fn add_kernel(&mut self, module: Handle, symbol: String, handle: Handle, number: Option<usize>) -> Result {
        let name = CString::new(symbol.clone()).map_err(|_| Status::INVALID_VALUE)?;
        self.module(module)?.kernels.insert(symbol, handle);
        // The instances of a template in several files share one function on the host.
        self.kernels.entry(handle).or_insert(Kernel { module, symbol: name, number, settings: Settings::default() });
        Ok(())
    }

    fn find(&mut self, module: Handle, symbol: String) -> Result<Handle> {
        if let Some(known) = self.module(module)?.kernels.get(&symbol) {
            return Ok(*known);
        }
        let number = ask(Question::Find { module: self.module_number(module)?, symbol: symbol.clone() })?;
        let handle = Handle::new();
        self.add_kernel(module, symbol, handle, Some(number)).map(|()| handle)
    }

    fn variable(&mut self, module: Handle, symbol: String) -> Result<(usize, usize)> {
        if let Some(known) = self.module(module)?.variables.get(&symbol) {
            return Ok(*known);
        }
        let question = Question::Variable { module: self.module_number(module)?, symbol: symbol.clone() };
        let Variable { size, start } = ask(question)?;
        let address = memory::allocate(memory::Kind::Device, size.max(start.len()).max(1))?;
        Pointer(address as *mut u8).write_all(start)?;
        self.module(module)?.variables.insert(symbol, (address, size));
        Ok((address, size))
    }
}

/// A module, which is loaded at once.
pub fn load(register: fn(usize) -> Result<usize>) -> impl Fn(Pointer<Handle>, usize) -> Result {
    move |handle, source| {
        let module = register(source)?;
        ask::<()>(Question::Load { module })?;
        handle.write(lock(&REGISTRY).add(Code::Numbered(module)))
    }
}

/// A library, which is loaded when it is first used.
pub fn load_lazily(register: fn(usize) -> Result<usize>) -> impl Fn(Pointer<Handle>, usize) -> Result {
    move |handle, source| {
        let module = register(source)?;
        handle.write(lock(&REGISTRY).add(Code::Numbered(module)))
    }
}

pub fn module_of_library(module: Pointer<Handle>, library: Handle) -> Result {
    let number = lock(&REGISTRY).module_number(library)?;
    ask::<()>(Question::Load { module: number })?;
    module.write(library)
}

pub fn unload(handle: Handle) -> Result {
    client::check_not_forked()?;
    let mut registry = lock(&REGISTRY);
    let module = registry.modules.remove(&handle).ok_or(Status::INVALID_HANDLE)?;
    for kernel in module.kernels.values() {
        if registry.kernels.get(kernel).is_some_and(|own| own.module == handle) {
            registry.kernels.remove(kernel);
        }
    }
    registry.variables.retain(|_, (module, _)| *module != handle);
    module.variables.into_values().try_for_each(|(address, _)| memory::free(address))
}

pub fn find_kernel(kernel: Pointer<Handle>, module: Handle, symbol: Text) -> Result {
    kernel.write(lock(&REGISTRY).find(module, symbol.text()?)?)
}

fn symbols(module: Handle) -> Result<Vec<String>> {
    let module = lock(&REGISTRY).module_number(module)?;
    ask(Question::List { module })
}

pub fn count_kernels(count: Pointer<u32>, module: Handle) -> Result {
    count.write(symbols(module)?.len() as u32)
}

pub fn list_kernels(kernels: Pointer<Handle>, room: u32, module: Handle) -> Result {
    let find = |symbol| lock(&REGISTRY).find(module, symbol);
    kernels.write_all(symbols(module)?.into_iter().take(room as usize).map(find).collect::<Result<Vec<_>>>()?)
}

pub fn find_variable(address: Pointer<usize>, size: Pointer<usize>, module: Handle, symbol: Text) -> Result {
    let found = lock(&REGISTRY).variable(module, symbol.text()?)?;
    address.offer(found.0);
    size.offer(found.1);
    Ok(())
}

/// The address and the size of the variable that the runtime knows by this address on the host.
pub fn variable_for(host: usize) -> Result<(usize, usize)> {
    let mut registry = lock(&REGISTRY);
    let (module, symbol) = registry.variables.get(&host).cloned().ok_or(Status::INVALID_SYMBOL)?;
    registry.variable(module, symbol)
}

/// Loads the kernel's module if that is still to do.
pub fn configured(handle: Handle) -> Result<Configured> {
    let mut registry = lock(&REGISTRY);
    let kernel = registry.kernel(handle)?;
    let mut settings = kernel.settings;
    let number = match kernel.number {
        Some(number) => number,
        None => {
            let module = kernel.module;
            let symbol = kernel.symbol.to_string_lossy().into_owned();
            let number = ask(Question::Find { module: registry.module_number(module)?, symbol })?;
            *registry.kernel(handle)?.number.insert(number)
        }
    };
    if settings.cache == 0 {
        settings.cache = device::CACHE_PREFERENCE.load(std::sync::atomic::Ordering::Relaxed);
    }
    Ok(Configured { number, settings })
}

pub fn change_settings(kernel: Handle, change: impl FnOnce(&mut Settings)) -> Result {
    lock(&REGISTRY).kernel(kernel).map(|kernel| change(&mut kernel.settings))
}

pub fn kernel_name(name: Pointer<*const c_char>, kernel: Handle) -> Result {
    name.write(lock(&REGISTRY).kernel(kernel)?.symbol.as_ptr())
}

pub fn module_of_kernel(module: Pointer<Handle>, kernel: Handle) -> Result {
    module.write(lock(&REGISTRY).kernel(kernel)?.module)
}

// nvcc's generated code calls the rest, before `main`.

pub fn register_fatbin(address: usize) -> usize {
    let holder = system::file_holding(address);
    let mut registry = lock(&REGISTRY);
    registry.holders.entry(holder.clone()).or_default();
    registry.add(Code::Unsent { address, holder }).0
}

pub fn register_kernel(module: Handle, host_function: Handle, _: usize, symbol: Text) -> Result {
    lock(&REGISTRY).add_kernel(module, symbol.text()?, host_function, None)
}

pub fn register_variable(module: Handle, host: usize, _: usize, symbol: Text) -> Result {
    lock(&REGISTRY).variables.insert(host, (module, symbol.text()?));
    Ok(())
}

pub fn register_managed(module: Handle, place: usize, _: usize, symbol: Text) -> Result {
    lock(&REGISTRY).module(module)?.managed.push((place, symbol.text()?));
    Ok(())
}

/// Comes before the first use of a `__managed__` variable. Returns 1 if all is well.
pub fn place_managed(module: Handle) -> usize {
    let place_all = || -> Result {
        runtime::start()?;
        let mut registry = lock(&REGISTRY);
        for (place, symbol) in std::mem::take(&mut registry.module(module)?.managed) {
            let (address, _) = registry.variable(module, symbol.clone())?;
            registry.variables.insert(address, (module, symbol));
            Pointer(place as *mut usize).write(address)?;
        }
        Ok(())
    };
    place_all().is_ok().into()
}
