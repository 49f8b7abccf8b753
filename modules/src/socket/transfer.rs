//! Sending and receiving. Every method is implemented with `sendmsg` or `recvmsg`.

use super::address::{self, Address};
use super::object::Socket;
use crate::os::syscalls::{self, Zeroable};
use crate::os::timeout::Deadline;
use crate::os::{self, Fd};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{Buffer, WritableBuffer};
use libc::{iovec, msghdr};
use rustix::event::PollFlags;
use socket2::{MsgHdr, SockRef};
use std::io::IoSlice;

/// An ancillary item starts with its length, its level and its type, and is padded to a whole number of words.
const CMSG_HEADER_SIZE: usize = size_of::<libc::cmsghdr>();
const WORD_SIZE: usize = size_of::<usize>();

fn append_ancillary(packed: &mut Vec<u8>, level: i32, kind: i32, data: &[u8]) {
    packed.extend(
        [&(CMSG_HEADER_SIZE + data.len()).to_ne_bytes()[..], &level.to_ne_bytes(), &kind.to_ne_bytes(), data].concat(),
    );
    packed.resize(packed.len().next_multiple_of(WORD_SIZE), 0);
}

fn pack_ancillary(vm: &Vm, items: Value) -> PyResult<Vec<u8>> {
    let mut packed = Vec::new();
    for item in vm.to_tuple(items)?.iter() {
        let &[level, kind, data] = vm.to_tuple(item)?.as_slice() else {
            return Err(vm.type_error("[sendmsg ancillary data items]() argument must be sequence of length 3"));
        };
        let (level, kind, data): (i32, i32, _) =
            (os::convert_argument(vm, level)?, os::convert_argument(vm, kind)?, Buffer::new(vm, data)?);
        append_ancillary(&mut packed, level, kind, &data);
    }
    Ok(packed)
}

fn unpack_ancillary(mut packed: &[u8]) -> Gc<List> {
    os::collect_list(std::iter::from_fn(|| {
        let (length, rest) = packed.split_first_chunk()?;
        let (level, rest) = rest.split_first_chunk()?;
        let (kind, rest) = rest.split_first_chunk()?;
        let length = usize::from_ne_bytes(*length).checked_sub(CMSG_HEADER_SIZE)?.min(rest.len());
        packed = rest.get(length.next_multiple_of(WORD_SIZE)..).unwrap_or_default();
        Some((i32::from_ne_bytes(*level), i32::from_ne_bytes(*kind), Bytes::new(&rest[..length])))
    }))
}

/// The sender address, ancillary data and flags of a received message.
struct MessageMetadata {
    sender: [u8; address::CAPACITY],
    sender_length: usize,
    ancillary: Vec<u8>,
    flags: i32,
}

impl MessageMetadata {
    fn new(ancillary: Vec<u8>) -> MessageMetadata {
        MessageMetadata { sender: [0; address::CAPACITY], sender_length: 0, ancillary, flags: 0 }
    }

    /// Receives one message. Returns its size, which exceeds `size` if `MSG_TRUNC` reports a truncated datagram.
    ///
    /// # Safety
    /// `buffer` must be valid for writes of `size` bytes.
    unsafe fn receive_message(
        &mut self,
        fd: Fd,
        buffer: *mut u8,
        size: usize,
        flags: i32,
    ) -> rustix::io::Result<usize> {
        let mut iov = iovec { iov_base: buffer.cast(), iov_len: size };
        let mut message = msghdr { msg_iov: &mut iov, msg_iovlen: 1, ..Zeroable::zeroed() };
        (message.msg_control, message.msg_controllen) = (self.ancillary.as_mut_ptr().cast(), self.ancillary.len());
        (message.msg_name, message.msg_namelen) = (self.sender.as_mut_ptr().cast(), self.sender.len() as u32);
        // SAFETY: the caller guarantees `buffer`. The name and control pointers have their own buffers' lengths.
        let count = usize::try_from(unsafe { libc::recvmsg(fd.0, &mut message, flags) });
        let count = count.map_err(|_| rustix::io::Errno::from_raw_os_error(os::Errno::last().0))?;
        self.ancillary.truncate(message.msg_controllen);
        (self.sender_length, self.flags) = (self.sender.len().min(message.msg_namelen as usize), message.msg_flags);
        Ok(count)
    }

    fn convert_sender(&self, socket: &Socket) -> Value {
        Address::from_parts(&[&self.sender[..self.sender_length]]).to_object(socket.proto())
    }
}

impl Socket {
    fn receive_bytes(
        &self,
        vm: &Vm,
        caller: &str,
        size: isize,
        flags: i32,
        metadata: &mut MessageMetadata,
    ) -> PyResult<Gc<Bytes>> {
        let size = usize::try_from(size).map_err(|_| vm.value_error(format!("negative buffersize in {caller}")))?;
        let mut data = os::try_allocate_vec(vm, size)?;
        self.call_with_deadline(vm, PollFlags::IN, self.compute_deadline(), |fd| {
            // SAFETY: `receive_message` initializes the first `count.min(size)` bytes of `spare`.
            syscalls::append_with(&mut data, size, |spare| unsafe {
                let count = metadata.receive_message(fd, spare.as_mut_ptr().cast(), size, flags)?;
                let (filled, rest) = spare.split_at_mut(count.min(size));
                Ok((filled.assume_init_mut(), rest))
            })
        })?;
        Bytes::try_new(vm, &data)
    }

    fn receive_into(&self, vm: &Vm, target: &mut [u8], flags: i32, metadata: &mut MessageMetadata) -> PyResult<usize> {
        // SAFETY: the pointer is valid for writes of `target.len()` bytes.
        let receive = |fd| unsafe { metadata.receive_message(fd, target.as_mut_ptr(), target.len(), flags) };
        self.call_with_deadline(vm, PollFlags::IN, self.compute_deadline(), receive)
    }

    fn send_message(
        &self,
        vm: &Vm,
        data: &[u8],
        ancillary: &[u8],
        flags: i32,
        destination: Option<Address>,
        deadline: Option<Deadline>,
    ) -> PyResult<usize> {
        let buffers = [IoSlice::new(data)];
        self.call_with_deadline(vm, PollFlags::OUT, deadline, |fd| {
            let mut message = MsgHdr::new().with_buffers(&buffers).with_control(ancillary);
            if let Some(destination) = &destination {
                message = message.with_addr(&destination.0);
            }
            SockRef::from(&fd).sendmsg(&message, flags)
        })
    }
}

/// Returns the first `count` bytes of `buffer`, or all of it if `count` is 0.
fn limit_buffer<'a>(vm: &Vm, caller: &str, buffer: &'a mut [u8], count: isize) -> PyResult<&'a mut [u8]> {
    match count {
        ..=-1 => Err(vm.value_error(format!("negative buffersize in {caller}"))),
        0 => Ok(buffer),
        _ => buffer.get_mut(..count as usize).ok_or_else(|| vm.value_error("buffer too small for requested bytes")),
    }
}

fn allocate_metadata(vm: &Vm, size: i32) -> PyResult<MessageMetadata> {
    let size = usize::try_from(size).map_err(|_| vm.value_error("invalid ancillary data buffer length"))?;
    Ok(MessageMetadata::new(vec![0; size.min(1 << 20)]))
}

#[py_methods(TRANSFER)]
impl Socket {
    /// Receives up to `bufsize` bytes.
    #[py(signature = (bufsize, flags = 0, /))]
    fn recv(&self, vm: &Vm, bufsize: isize, flags: i32) -> PyResult<Gc<Bytes>> {
        if bufsize == 0 {
            Ok(Bytes::empty())
        } else {
            self.receive_bytes(vm, "recv", bufsize, flags, &mut MessageMetadata::new(Vec::new()))
        }
    }

    /// Receives like `recv`. Returns `(data, sender address)`.
    #[py(signature = (bufsize, flags = 0, /))]
    fn recvfrom(&self, vm: &Vm, bufsize: isize, flags: i32) -> PyResult<(Gc<Bytes>, Value)> {
        let mut metadata = MessageMetadata::new(Vec::new());
        Ok((self.receive_bytes(vm, "recvfrom", bufsize, flags, &mut metadata)?, metadata.convert_sender(self)))
    }

    /// Receives a message with ancillary data. Returns `(data, ancillary items, flags, sender address)`.
    #[py(signature = (bufsize, ancbufsize = 0, flags = 0, /))]
    fn recvmsg(&self, vm: &Vm, bufsize: isize, ancbufsize: i32, flags: i32) -> PyResult {
        let mut metadata = allocate_metadata(vm, ancbufsize)?;
        let data = self.receive_bytes(vm, "recvmsg", bufsize, flags, &mut metadata)?;
        Ok((data, unpack_ancillary(&metadata.ancillary), metadata.flags, metadata.convert_sender(self)).into_value())
    }

    /// Receives into `buffer`. Returns the number of bytes received.
    #[py(signature = (buffer, nbytes = 0, flags = 0))]
    fn recv_into(&self, vm: &Vm, mut buffer: WritableBuffer, nbytes: isize, flags: i32) -> PyResult<usize> {
        match limit_buffer(vm, "recv_into", &mut buffer, nbytes)? {
            [] => Ok(0),
            target => self.receive_into(vm, target, flags, &mut MessageMetadata::new(Vec::new())),
        }
    }

    /// Receives like `recv_into`. Returns `(byte count, sender address)`.
    #[py(signature = (buffer, nbytes = 0, flags = 0))]
    fn recvfrom_into(
        &self,
        vm: &Vm,
        mut buffer: WritableBuffer,
        nbytes: isize,
        flags: i32,
    ) -> PyResult<(usize, Value)> {
        let mut metadata = MessageMetadata::new(Vec::new());
        Ok((
            self.receive_into(vm, limit_buffer(vm, "recvfrom_into", &mut buffer, nbytes)?, flags, &mut metadata)?,
            metadata.convert_sender(self),
        ))
    }

    /// Receives like `recvmsg`, into each of `buffers` in order.
    #[py(signature = (buffers, ancbufsize = 0, flags = 0, /))]
    fn recvmsg_into(&self, vm: &Vm, buffers: Value, ancbufsize: i32, flags: i32) -> PyResult {
        let mut metadata = allocate_metadata(vm, ancbufsize)?;
        let count = os::scatter_read(vm, buffers, |target| self.receive_into(vm, target, flags, &mut metadata))?;
        Ok((count, unpack_ancillary(&metadata.ancillary), metadata.flags, metadata.convert_sender(self)).into_value())
    }

    /// Sends `data`. Returns the number of bytes sent.
    #[py(signature = (data, flags = 0, /))]
    fn send(&self, vm: &Vm, data: Buffer, flags: i32) -> PyResult<usize> {
        self.send_message(vm, &data, &[], flags, None, self.compute_deadline())
    }

    /// Sends all of `data`, repeating the system call as necessary.
    #[py(signature = (data, flags = 0, /))]
    fn sendall(&self, vm: &Vm, data: Buffer, flags: i32) -> PyResult<()> {
        let (mut rest, deadline) = (data.as_slice(), self.compute_deadline());
        loop {
            rest = &rest[self.send_message(vm, rest, &[], flags, None, deadline)?..];
            crate::signal::run_handlers(vm)?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    /// Sends data to an address. The arguments are `(data, address)` or `(data, flags, address)`.
    fn sendto(&self, vm: &Vm, arguments: &[Value]) -> PyResult<usize> {
        let (data, flags, address) = match *arguments {
            [data, address] => (Buffer::new(vm, data)?, 0, address),
            [data, flags, address] => (Buffer::new(vm, data)?, os::convert_argument(vm, flags)?, address),
            _ => return Err(vm.type_error(format!("sendto() takes 2 or 3 arguments ({} given)", arguments.len()))),
        };
        self.send_message(
            vm,
            &data,
            &[],
            flags,
            Some(self.parse_address(vm, address, "sendto", "socket.sendto")?),
            self.compute_deadline(),
        )
    }

    /// Sends the concatenation of `buffers` as one message, with the ancillary items `ancdata`.
    #[py(signature = (buffers, ancdata, flags = 0, address, /))]
    fn sendmsg(
        &self,
        vm: &Vm,
        buffers: Value,
        ancdata: Option<Value>,
        flags: i32,
        address: OrNone<Value>,
    ) -> PyResult<usize> {
        let address = match address.0 {
            Some(address) => Some(self.parse_address(vm, address, "sendmsg", "socket.sendmsg")?),
            None => vm.audit("socket.sendmsg", || [self.as_value(), Value::NONE]).and(Ok(None))?,
        };
        let ancillary = ancdata.map_or(Ok(Vec::new()), |items| pack_ancillary(vm, items))?;
        let (buffers, deadline) = (vm.to_tuple(buffers)?, self.compute_deadline());
        if let &[buffer] = buffers.as_slice() {
            return self.send_message(vm, &Buffer::new(vm, buffer)?, &ancillary, flags, address, deadline);
        }
        self.send_message(vm, &os::gather_buffers(vm, buffers.as_value())?, &ancillary, flags, address, deadline)
    }

    /// Sends the buffers `msg` to an AF_ALG operation socket, with the operation `op`, the initialization vector `iv`
    /// and the length `assoclen` of the associated data.
    #[py(signature = (msg, *, op, iv, assoclen, flags = 0))]
    fn sendmsg_afalg(
        &self,
        vm: &Vm,
        msg: Option<Value>,
        op: Option<i32>,
        iv: Option<Buffer>,
        assoclen: Option<i32>,
        flags: i32,
    ) -> PyResult<usize> {
        if self.family() != libc::AF_ALG {
            return Err(vm.error::<exc::OSError>("algset is only supported for AF_ALG"));
        }
        let operation = op.filter(|&op| op >= 0).ok_or_else(|| vm.type_error("Invalid or missing argument 'op'"))?;
        let mut ancillary = Vec::new();
        append_ancillary(&mut ancillary, libc::SOL_ALG, libc::ALG_SET_OP, &operation.to_ne_bytes());
        if let Some(iv) = iv {
            let data = [&(iv.len() as u32).to_ne_bytes()[..], &iv].concat();
            append_ancillary(&mut ancillary, libc::SOL_ALG, libc::ALG_SET_IV, &data);
        }
        if let Some(length) = assoclen {
            let length = u32::try_from(length).map_err(|_| vm.type_error("assoclen must be positive"))?;
            append_ancillary(&mut ancillary, libc::SOL_ALG, libc::ALG_SET_AEAD_ASSOCLEN, &length.to_ne_bytes());
        }
        let data = msg.map_or(Ok(Vec::new()), |buffers| os::gather_buffers(vm, buffers))?;
        self.send_message(vm, &data, &ancillary, flags, None, self.compute_deadline())
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the size of an ancillary item with `length` bytes of data, excluding padding.
    fn CMSG_LEN(vm: &Vm, length: i32) -> PyResult<usize> {
        usize::try_from(length)
            .map(|length| CMSG_HEADER_SIZE + length)
            .map_err(|_| vm.overflow_error("argument out of range"))
    }

    /// Returns the size of an ancillary item with `length` bytes of data, including padding.
    fn CMSG_SPACE(vm: &Vm, length: i32) -> PyResult<usize> {
        Ok(Self::CMSG_LEN(vm, length)?.next_multiple_of(WORD_SIZE))
    }
}
