; What llc 22.1.8 prints for the corpus kernel syr2k_2x2 (data/kernels/hip/syr2k.hip), from its MIR:
;   llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -start-before=si-insert-waitcnts
	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
	.amdhsa_code_object_version 6
	.text
	.protected	syr2k_2x2               ; -- Begin function syr2k_2x2
	.globl	syr2k_2x2
	.p2align	8
	.type	syr2k_2x2,@function
syr2k_2x2:                              ; @syr2k_2x2
; %bb.0:
	v_cvt_f32_u32_e32 v1, s2
	v_mov_b32_e32 v2, 1.0
	s_mov_b32 s3, 0xf800000
	s_mov_b32 s25, 0
	v_fmamk_f32 v1, v1, 0x41000000, v2
	v_mul_f32_e32 v2, 0x4f800000, v1
	v_cmp_gt_f32_e32 vcc, s3, v1
	s_mov_b32 s23, 0x20000
	s_brev_b32 s22, -2
	v_cndmask_b32_e32 v1, v1, v2, vcc
	v_sqrt_f32_e32 v2, v1
	s_mov_b32 s18, s22
	s_mov_b32 s19, s23
	v_and_b32_e32 v21, 15, v0
	v_add_u32_e32 v3, -1, v2
	v_fma_f32 v4, -v3, v2, v1
	v_cmp_ge_f32_e64 s[4:5], 0, v4
	v_add_u32_e32 v4, 1, v2
	v_lshrrev_b32_e32 v20, 6, v0
	v_cndmask_b32_e64 v3, v2, v3, s[4:5]
	v_fma_f32 v2, -v4, v2, v1
	v_cmp_lt_f32_e64 s[4:5], 0, v2
	v_lshrrev_b32_e32 v6, 5, v0
	v_mul_u32_u24_e32 v22, 0x50, v21
	v_cndmask_b32_e64 v2, v3, v4, s[4:5]
	v_mul_f32_e32 v3, 0x37800000, v2
	v_cndmask_b32_e32 v2, v2, v3, vcc
	v_mov_b32_e32 v3, 0x260
	v_cmp_class_f32_e32 vcc, v1, v3
	s_load_dwordx8 s[4:11], s[0:1], 0x0
	v_lshlrev_b32_e32 v3, 3, v0
	v_cndmask_b32_e32 v1, v2, v1, vcc
	v_add_f32_e32 v1, -1.0, v1
	v_mul_f32_e32 v1, 0.5, v1
	v_cvt_u32_f32_e32 v1, v1
	v_and_b32_e32 v18, 24, v3
	v_and_b32_e32 v8, 2, v20
	v_and_b32_e32 v6, 2, v6
	v_readfirstlane_b32 s0, v1
	s_add_i32 s1, s0, 1
	s_mul_i32 s1, s1, s0
	s_lshl_b32 s26, s0, 6
	s_lshr_b32 s0, s1, 1
	s_sub_i32 s0, s2, s0
	s_waitcnt lgkmcnt(0)
	s_mul_i32 s24, s26, s11
	s_lshl_b32 s27, s0, 6
	s_lshl_b64 s[2:3], s[24:25], 1
	s_add_u32 s0, s4, s2
	s_mul_i32 s24, s27, s11
	s_addc_u32 s28, s5, s3
	s_lshl_b64 s[14:15], s[24:25], 1
	s_add_u32 s12, s6, s14
	s_addc_u32 s29, s7, s15
	s_add_u32 s16, s6, s2
	s_addc_u32 s30, s7, s3
	s_add_u32 s4, s4, s14
	v_lshrrev_b32_e32 v1, 2, v0
	s_addc_u32 s31, s5, s15
	v_mul_lo_u32 v2, s11, v1
	v_add_lshl_u32 v19, v2, v18, 1
	s_and_b32 s1, s28, 0xffff
	s_mov_b32 s2, s22
	s_mov_b32 s3, s23
	s_and_b32 s13, s29, 0xffff
	s_mov_b32 s14, s22
	s_mov_b32 s15, s23
	s_and_b32 s5, s31, 0xffff
	s_mov_b32 s6, s22
	s_mov_b32 s7, s23
	buffer_load_dwordx4 v[36:39], v19, s[0:3], 0 offen
	buffer_load_dwordx4 v[48:51], v19, s[4:7], 0 offen
	s_and_b32 s17, s30, 0xffff
	buffer_load_dwordx4 v[40:43], v19, s[12:15], 0 offen
	buffer_load_dwordx4 v[44:47], v19, s[16:19], 0 offen
	v_and_b32_e32 v0, 12, v1
	s_movk_i32 s2, 0x500
	v_or_b32_e32 v9, 1, v20
	v_lshl_add_u32 v26, v0, 1, v22
	v_mul_u32_u24_e32 v7, 0x50, v1
	v_mul_u32_u24_e32 v23, 0x500, v8
	v_mul_u32_u24_e32 v24, 0x500, v6
	v_mul_u32_u24_e32 v25, 0x500, v9
	v_mad_u32_u24 v8, v8, s2, v26
	v_mad_u32_u24 v6, v6, s2, v26
	v_mad_u32_u24 v9, v9, s2, v26
	v_lshl_add_u32 v7, v18, 1, v7
	v_add_u32_e32 v26, 0x1000, v6
	v_add_u32_e32 v27, 0x1800, v6
	v_add_u32_e32 v28, 0x2800, v8
	v_add_u32_e32 v30, 0x3800, v6
	v_add_u32_e32 v34, 0x2800, v9
	v_add_u32_e32 v6, 0x4000, v6
	s_movk_i32 s1, 0x50
	v_mov_b32_e32 v14, 0
	v_mov_b32_e32 v15, 0
	v_mov_b32_e32 v16, 0
	v_mov_b32_e32 v17, 0
	v_mov_b32_e32 v10, 0
	v_mov_b32_e32 v11, 0
	v_mov_b32_e32 v12, 0
	v_mov_b32_e32 v13, 0
	v_mov_b32_e32 v2, 0
	v_mov_b32_e32 v3, 0
	v_mov_b32_e32 v4, 0
	v_mov_b32_e32 v5, 0
	s_sub_i32 s2, s11, 32
	s_mov_b32 s3, 0
	s_waitcnt vmcnt(3)
	ds_write_b128 v7, v[36:39]
	s_waitcnt vmcnt(1)
	ds_write_b128 v7, v[40:43] offset:5120
	s_waitcnt vmcnt(0)
	ds_write_b128 v7, v[44:47] offset:10240
	ds_write_b128 v7, v[48:51] offset:15360
	v_mov_b32_e32 v7, 0
	s_waitcnt lgkmcnt(0)
	s_barrier
	ds_read2_b64 v[42:45], v8 offset1:4
	ds_read2_b64 v[50:53], v26 offset0:128 offset1:132
	ds_read2_b64 v[46:49], v9 offset1:4
	ds_read2_b64 v[54:57], v27 offset0:32 offset1:36
	ds_read2_b64 v[26:29], v28 offset1:4
	ds_read2_b64 v[30:33], v30 offset0:128 offset1:132
	ds_read2_b64 v[34:37], v34 offset1:4
	ds_read2_b64 v[38:41], v6 offset0:32 offset1:36
	v_mov_b32_e32 v6, 0
	v_mov_b32_e32 v8, 0
	v_mov_b32_e32 v9, 0
.LBB0_1:                                ; =>This Inner Loop Header: Depth=1
	s_add_i32 s3, s3, 32
	s_min_u32 s24, s3, s2
	s_lshl_b64 s[6:7], s[24:25], 1
	s_add_u32 s20, s0, s6
	s_addc_u32 s5, s28, s7
	s_and_b32 s21, s5, 0xffff
	buffer_load_dwordx4 v[58:61], v19, s[20:23], 0 offen
	s_add_u32 s20, s12, s6
	s_addc_u32 s5, s29, s7
	s_and_b32 s21, s5, 0xffff
	buffer_load_dwordx4 v[62:65], v19, s[20:23], 0 offen
	s_add_u32 s20, s16, s6
	s_addc_u32 s5, s30, s7
	s_and_b32 s21, s5, 0xffff
	buffer_load_dwordx4 v[66:69], v19, s[20:23], 0 offen
	s_add_u32 s20, s4, s6
	s_addc_u32 s5, s31, s7
	s_and_b32 s21, s5, 0xffff
	buffer_load_dwordx4 v[70:73], v19, s[20:23], 0 offen
	; sched_barrier mask(0x00000000)
	s_waitcnt lgkmcnt(6)
	v_mfma_f32_16x16x16_f16 v[14:17], v[42:43], v[50:51], v[14:17]
	s_bfe_u32 s5, s3, 0x10005
	s_mulk_i32 s5, 0x5000
	s_waitcnt lgkmcnt(4)
	v_mfma_f32_16x16x16_f16 v[10:13], v[42:43], v[54:55], v[10:13]
	v_mfma_f32_16x16x16_f16 v[2:5], v[46:47], v[50:51], v[2:5]
	v_mfma_f32_16x16x16_f16 v[6:9], v[46:47], v[54:55], v[6:9]
	v_mfma_f32_16x16x16_f16 v[14:17], v[44:45], v[52:53], v[14:17]
	v_mfma_f32_16x16x16_f16 v[10:13], v[44:45], v[56:57], v[10:13]
	v_mfma_f32_16x16x16_f16 v[2:5], v[48:49], v[52:53], v[2:5]
	v_mfma_f32_16x16x16_f16 v[6:9], v[48:49], v[56:57], v[6:9]
	; sched_barrier mask(0x00000000)
	v_mov_b32_e32 v42, s5
	v_mad_u32_u24 v42, v1, s1, v42
	v_lshl_add_u32 v42, v18, 1, v42
	s_waitcnt vmcnt(3)
	ds_write_b128 v42, v[58:61]
	s_waitcnt vmcnt(2)
	ds_write_b128 v42, v[62:65] offset:5120
	s_waitcnt vmcnt(1)
	ds_write_b128 v42, v[66:69] offset:10240
	s_waitcnt vmcnt(0)
	ds_write_b128 v42, v[70:73] offset:15360
	v_or_b32_e32 v42, s5, v22
	v_lshl_add_u32 v46, v0, 1, v42
	v_add_u32_e32 v59, v46, v24
	v_add_u32_e32 v58, v46, v23
	v_add_u32_e32 v47, 0x1000, v59
	v_add_u32_e32 v60, v46, v25
	v_add_u32_e32 v54, 0x1800, v59
	s_waitcnt lgkmcnt(0)
	s_barrier
	ds_read2_b64 v[42:45], v58 offset1:4
	ds_read2_b64 v[50:53], v47 offset0:128 offset1:132
	ds_read2_b64 v[46:49], v60 offset1:4
	ds_read2_b64 v[54:57], v54 offset0:32 offset1:36
	; sched_barrier mask(0x00000000)
	v_mfma_f32_16x16x16_f16 v[14:17], v[26:27], v[30:31], v[14:17]
	v_mfma_f32_16x16x16_f16 v[10:13], v[26:27], v[38:39], v[10:13]
	v_mfma_f32_16x16x16_f16 v[2:5], v[34:35], v[30:31], v[2:5]
	v_mfma_f32_16x16x16_f16 v[6:9], v[34:35], v[38:39], v[6:9]
	v_mfma_f32_16x16x16_f16 v[14:17], v[28:29], v[32:33], v[14:17]
	v_mfma_f32_16x16x16_f16 v[10:13], v[28:29], v[40:41], v[10:13]
	v_mfma_f32_16x16x16_f16 v[2:5], v[36:37], v[32:33], v[2:5]
	v_mfma_f32_16x16x16_f16 v[6:9], v[36:37], v[40:41], v[6:9]
	; sched_barrier mask(0x00000000)
	v_add_u32_e32 v26, 0x2800, v58
	v_add_u32_e32 v30, 0x3800, v59
	v_add_u32_e32 v34, 0x2800, v60
	v_add_u32_e32 v38, 0x4000, v59
	ds_read2_b64 v[26:29], v26 offset1:4
	ds_read2_b64 v[30:33], v30 offset0:128 offset1:132
	ds_read2_b64 v[34:37], v34 offset1:4
	ds_read2_b64 v[38:41], v38 offset0:32 offset1:36
	; sched_barrier mask(0x00000000)
	s_cmp_lt_u32 s3, s11
	s_cbranch_scc1 .LBB0_1
; %bb.2:
	v_lshlrev_b32_e32 v1, 4, v20
	v_and_b32_e32 v1, 32, v1
	v_add_u32_e32 v1, s26, v1
	v_lshlrev_b32_e32 v18, 5, v20
	v_mul_lo_u32 v1, v1, s10
	v_and_or_b32 v18, v18, 32, v21
	v_add3_u32 v18, v18, v1, s27
	v_mov_b32_e32 v19, 0
	v_lshl_add_u64 v[20:21], v[18:19], 2, s[8:9]
	v_mul_lo_u32 v18, v0, s10
	v_lshl_add_u64 v[0:1], v[18:19], 2, v[20:21]
	s_waitcnt lgkmcnt(3)
	global_load_dword v26, v[0:1], off
	v_mov_b32_e32 v23, v19
	v_add_u32_e32 v22, s10, v18
	v_lshl_add_u64 v[24:25], v[22:23], 2, v[20:21]
	v_add_u32_e32 v18, 16, v18
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v14, v26, v14
	global_store_dword v[0:1], v14, off
	global_load_dword v14, v[24:25], off
	v_mov_b32_e32 v1, v19
	v_add_u32_e32 v0, s10, v22
	v_lshl_add_u64 v[26:27], v[0:1], 2, v[20:21]
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v1, v14, v15
	global_store_dword v[24:25], v1, off
	global_load_dword v1, v[26:27], off
	v_mov_b32_e32 v15, v19
	v_add_u32_e32 v14, s10, v0
	v_lshl_add_u64 v[24:25], v[14:15], 2, v[20:21]
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v1, v1, v16
	global_store_dword v[26:27], v1, off
	global_load_dword v1, v[24:25], off
	v_lshl_add_u64 v[26:27], v[18:19], 2, v[20:21]
	v_add_u32_e32 v18, 16, v22
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v1, v1, v17
	global_store_dword v[24:25], v1, off
	global_load_dword v1, v[26:27], off
	v_lshl_add_u64 v[16:17], v[18:19], 2, v[20:21]
	v_add_u32_e32 v18, 16, v0
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v1, v1, v10
	global_store_dword v[26:27], v1, off
	global_load_dword v10, v[16:17], off
	v_lshl_add_u64 v[0:1], v[18:19], 2, v[20:21]
	v_add_u32_e32 v18, 16, v14
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v10, v10, v11
	global_store_dword v[16:17], v10, off
	global_load_dword v15, v[0:1], off
	v_lshl_add_u64 v[10:11], v[18:19], 2, v[20:21]
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v12, v15, v12
	global_store_dword v[0:1], v12, off
	global_load_dword v12, v[10:11], off
	v_mad_u64_u32 v[0:1], s[0:1], s10, 13, v[14:15]
	v_mov_b32_e32 v1, v19
	v_lshl_add_u64 v[14:15], v[0:1], 2, v[20:21]
	v_add_u32_e32 v18, s10, v0
	v_add_u32_e32 v0, 16, v0
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v1, v12, v13
	global_store_dword v[10:11], v1, off
	global_load_dword v1, v[14:15], off
	v_lshl_add_u64 v[10:11], v[18:19], 2, v[20:21]
	v_mov_b32_e32 v13, v19
	v_add_u32_e32 v12, s10, v18
	v_add_u32_e32 v18, 16, v18
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v1, v1, v2
	global_store_dword v[14:15], v1, off
	global_load_dword v1, v[10:11], off
	v_lshl_add_u64 v[14:15], v[12:13], 2, v[20:21]
	v_add_u32_e32 v2, s10, v12
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v1, v1, v3
	global_store_dword v[10:11], v1, off
	global_load_dword v1, v[14:15], off
	v_mov_b32_e32 v3, v19
	v_lshl_add_u64 v[10:11], v[2:3], 2, v[20:21]
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v1, v1, v4
	global_store_dword v[14:15], v1, off
	global_load_dword v3, v[10:11], off
	v_mov_b32_e32 v1, v19
	v_lshl_add_u64 v[0:1], v[0:1], 2, v[20:21]
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v3, v3, v5
	global_store_dword v[10:11], v3, off
	global_load_dword v3, v[0:1], off
	v_lshl_add_u64 v[4:5], v[18:19], 2, v[20:21]
	v_add_u32_e32 v18, 16, v12
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v3, v3, v6
	global_store_dword v[0:1], v3, off
	global_load_dword v3, v[4:5], off
	v_lshl_add_u64 v[0:1], v[18:19], 2, v[20:21]
	v_add_u32_e32 v18, 16, v2
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v3, v3, v7
	global_store_dword v[4:5], v3, off
	global_load_dword v3, v[0:1], off
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v2, v3, v8
	global_store_dword v[0:1], v2, off
	v_lshl_add_u64 v[0:1], v[18:19], 2, v[20:21]
	global_load_dword v2, v[0:1], off
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v2, v2, v9
	global_store_dword v[0:1], v2, off
	s_endpgm
	.section	.rodata,"a",@progbits
	.p2align	6, 0x0
	.amdhsa_kernel syr2k_2x2
		.amdhsa_group_segment_fixed_size 40960
		.amdhsa_private_segment_fixed_size 0
		.amdhsa_kernarg_size 32
		.amdhsa_user_sgpr_count 2
		.amdhsa_user_sgpr_dispatch_ptr 0
		.amdhsa_user_sgpr_queue_ptr 0
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_user_sgpr_dispatch_id 0
		.amdhsa_user_sgpr_kernarg_preload_length 0
		.amdhsa_user_sgpr_kernarg_preload_offset 0
		.amdhsa_user_sgpr_private_segment_size 0
		.amdhsa_uses_dynamic_stack 0
		.amdhsa_enable_private_segment 0
		.amdhsa_system_sgpr_workgroup_id_x 1
		.amdhsa_system_sgpr_workgroup_id_y 0
		.amdhsa_system_sgpr_workgroup_id_z 0
		.amdhsa_system_sgpr_workgroup_info 0
		.amdhsa_system_vgpr_workitem_id 0
		.amdhsa_next_free_vgpr 257
		.amdhsa_next_free_sgpr 96
		.amdhsa_accum_offset 76
		.amdhsa_reserve_vcc 1
		.amdhsa_float_round_mode_32 0
		.amdhsa_float_round_mode_16_64 0
		.amdhsa_float_denorm_mode_32 3
		.amdhsa_float_denorm_mode_16_64 3
		.amdhsa_dx10_clamp 1
		.amdhsa_ieee_mode 1
		.amdhsa_fp16_overflow 0
		.amdhsa_tg_split 0
		.amdhsa_exception_fp_ieee_invalid_op 0
		.amdhsa_exception_fp_denorm_src 0
		.amdhsa_exception_fp_ieee_div_zero 0
		.amdhsa_exception_fp_ieee_overflow 0
		.amdhsa_exception_fp_ieee_underflow 0
		.amdhsa_exception_fp_ieee_inexact 0
		.amdhsa_exception_int_div_zero 0
	.end_amdhsa_kernel
	.text
.Lfunc_end0:
	.size	syr2k_2x2, .Lfunc_end0-syr2k_2x2
                                        ; -- End function
	.set syr2k_2x2.num_vgpr, 74
	.set syr2k_2x2.num_agpr, 0
	.set syr2k_2x2.numbered_sgpr, 32
	.set syr2k_2x2.num_named_barrier, 0
	.set syr2k_2x2.private_seg_size, 0
	.set syr2k_2x2.uses_vcc, 1
	.set syr2k_2x2.uses_flat_scratch, 0
	.set syr2k_2x2.has_dyn_sized_stack, 0
	.set syr2k_2x2.has_recursion, 0
	.set syr2k_2x2.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Kernel info:
; codeLenInByte = 1868
; TotalNumSgprs: 38
; NumVgprs: 74
; NumAgprs: 0
; TotalNumVgprs: 74
; ScratchSize: 0
; MemoryBound: 0
; FloatMode: 240
; IeeeMode: 1
; LDSByteSize: 40960 bytes/workgroup (compile time only)
; SGPRBlocks: 12
; VGPRBlocks: 32
; NumSGPRsForWavesPerEU: 102
; NumVGPRsForWavesPerEU: 257
; AccumOffset: 76
; Occupancy: 1
; WaveLimiterHint : 0
; COMPUTE_PGM_RSRC2:SCRATCH_EN: 0
; COMPUTE_PGM_RSRC2:USER_SGPR: 2
; COMPUTE_PGM_RSRC2:TRAP_HANDLER: 0
; COMPUTE_PGM_RSRC2:TGID_X_EN: 1
; COMPUTE_PGM_RSRC2:TGID_Y_EN: 0
; COMPUTE_PGM_RSRC2:TGID_Z_EN: 0
; COMPUTE_PGM_RSRC2:TIDIG_COMP_CNT: 0
; COMPUTE_PGM_RSRC3_GFX90A:ACCUM_OFFSET: 18
; COMPUTE_PGM_RSRC3_GFX90A:TG_SPLIT: 0
	.text
	.p2alignl 6, 3212836864
	.fill 256, 4, 3212836864
	.section	.AMDGPU.gpr_maximums,"",@progbits
	.set amdgpu.max_num_vgpr, 0
	.set amdgpu.max_num_agpr, 0
	.set amdgpu.max_num_sgpr, 0
	.set amdgpu.max_num_named_barrier, 0
	.text
	.type	__hip_cuid_,@object             ; @__hip_cuid_
	.local	__hip_cuid_
	.comm	__hip_cuid_,1,0
	.section	".note.GNU-stack","",@progbits
	.amdgpu_metadata
---
amdhsa.kernels:
  - .agpr_count:     0
    .args:
      - .actual_access:  read_only
        .address_space:  global
        .offset:         0
        .size:           8
        .value_kind:     global_buffer
      - .actual_access:  read_only
        .address_space:  global
        .offset:         8
        .size:           8
        .value_kind:     global_buffer
      - .address_space:  global
        .offset:         16
        .size:           8
        .value_kind:     global_buffer
      - .offset:         24
        .size:           4
        .value_kind:     by_value
      - .offset:         28
        .size:           4
        .value_kind:     by_value
    .group_segment_fixed_size: 40960
    .kernarg_segment_align: 8
    .kernarg_segment_size: 32
    .max_flat_workgroup_size: 256
    .name:           syr2k_2x2
    .private_segment_fixed_size: 0
    .sgpr_count:     38
    .sgpr_spill_count: 0
    .symbol:         syr2k_2x2.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count:     74
    .vgpr_spill_count: 0
    .wavefront_size: 64
amdhsa.target:   amdgcn-amd-amdhsa--gfx942
amdhsa.version:
  - 1
  - 2
...

	.end_amdgpu_metadata
