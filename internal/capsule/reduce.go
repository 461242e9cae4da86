package capsule

import "encoding/binary"

// Reduce returns a head no longer than the given one that [Parse] reads the same, but for an ID that has
// passed through mapID. It is built from the [Header] alone, so it holds no address, key or block number.
// NVMe keeps the low 16 bits of the new ID. It returns nil for what is no storage header.
func Reduce(payload uint16, head []byte, mapID func(uint32) uint32) []byte {
	h := Parse(payload, head)
	if !h.Call && !h.Reply {
		return nil
	}
	forms := rpcForms
	if h.ID = mapID(h.ID); h.Protocol == NVMe {
		h.ID, forms = h.ID&0xffff, nvmeForms
	}
	for _, form := range forms(h) {
		if form = form[:min(len(form), len(head))]; Parse(payload, form) == h {
			return form
		}
	}
	return nil
}

// nvmeForms returns capsules of which one has that header.
func nvmeForms(h Header) (forms [][]byte) {
	if h.Reply {
		form := make([]byte, nvmeCompletionSize)
		if binary.LittleEndian.PutUint16(form[12:], uint16(h.ID)); h.Failed {
			form[14] = 0x06 << 1 // internal error
		}
		return [][]byte{form}
	}
	const datasetManagement, keyedBlock = 0x09, 0x40
	for _, opcode := range []byte{nvmeRead, nvmeWrite, nvmeFlush, nvmeFabrics, nvmeKeepAlive, nvmeEventRequest, datasetManagement} {
		form := make([]byte, nvmeCommandSize)
		form[0], form[1], form[nvmeDescriptorType] = opcode, nvmeUsesSGL, keyedBlock
		binary.LittleEndian.PutUint16(form[2:], uint16(h.ID))
		forms = append(forms, form)
	}
	return forms
}

// rpcForms returns messages of which one has that header, however short it is cut.
func rpcForms(h Header) (forms [][]byte) {
	none, read, write := []uint32{0, 0, 0}, []uint32{1, 4, 0, 0, 0, 0, 0, 0, 0}, []uint32{0, 1, 0, 0, 0}
	add := func(form uint32, lists []uint32, rpc ...uint32) {
		forms = append(forms, xdr(append(append([]uint32{h.ID, 1, 1, form}, lists...), rpc...)...))
	}
	add(rpcError, nil)
	for _, lists := range [][]uint32{none, read, write} {
		add(rpcInChunk, lists)
		add(rpcInline, lists, h.ID, 0)
		add(rpcInline, lists, h.ID, 1)
	}
	for _, procedure := range []uint32{nfs3Read, nfs3Write, nfs3Commit} {
		add(rpcInline, none, h.ID, 0, 2, nfsProgram, 3, procedure)
	}
	return forms
}

func xdr(values ...uint32) (data []byte) {
	for _, v := range values {
		data = binary.BigEndian.AppendUint32(data, v)
	}
	return data
}
