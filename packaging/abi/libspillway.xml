<abi-corpus version='2.1' soname='libspillway.so.0'>
  <elf-function-symbols>
    <elf-symbol name='spw_acquire' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_alloc' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_allow_peer' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_check' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_copy' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_discard' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_evict' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_fill' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_free' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_get_block_info' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_get_gpu_info' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_get_machine_info' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_get_stats' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_job_set_budget' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_jobs_free' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_jobs_list' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_last_error' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_lease_add' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_lease_alloc' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_lease_written' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_malloc' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_model_advance' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_model_create' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_model_launch' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_options_set' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_parse_size' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_pin' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_policy_builtin' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_pool_create' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_pool_destroy' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_prefetch' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_release' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_set_budget' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_status_name' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_stream_attach' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_stream_detach' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_trim' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_unpin' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='spw_version' version='SPILLWAY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='machine.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='1024' id='e3204322'>
      <subrange length='128' type-id='f0981eeb' id='1eb1687a'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='128' id='ac1fa8c0'>
      <subrange length='16' type-id='f0981eeb' id='848d0938'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='2048' id='d1617432'>
      <subrange length='256' type-id='f0981eeb' id='36e5b9fa'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='256' id='16dc656a'>
      <subrange length='32' type-id='f0981eeb' id='ae5bde82'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='32768' id='d16c6df4'>
      <subrange length='4096' type-id='f0981eeb' id='bc1b5ddc'/>
    </array-type-def>
    <enum-decl name='spw_status' id='189cc243'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='SPW_OK' value='0'/>
      <enumerator name='SPW_ERR_INVALID' value='1'/>
      <enumerator name='SPW_ERR_NO_MEMORY' value='2'/>
      <enumerator name='SPW_ERR_POINTER' value='3'/>
      <enumerator name='SPW_ERR_RANGE' value='4'/>
      <enumerator name='SPW_ERR_IO' value='5'/>
      <enumerator name='SPW_ERR_DEVICE' value='6'/>
      <enumerator name='SPW_ERR_UNSUPPORTED' value='7'/>
      <enumerator name='SPW_ERR_FORKED' value='8'/>
      <enumerator name='SPW_ERR_CAPTURE' value='9'/>
    </enum-decl>
    <class-decl name='spw_gpu_info' size-in-bits='2688' is-struct='yes' visibility='default' id='53a02ce3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='total_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='free_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='granularity_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='features' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='compute_major' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='compute_minor' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='copy_engines' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='name' type-id='e3204322' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='bus_id' type-id='16dc656a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1664'>
        <var-decl name='locality' type-id='e3204322' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='spw_machine_info' size-in-bits='39680' is-struct='yes' visibility='default' id='f70beb32'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='cuda_built' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='emulated' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='driver_version' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='gpus' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='ram_total_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='ram_available_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='ram_budget_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='max_mappings' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='disk_free_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='disk_budget_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='direct_io' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='608'>
        <var-decl name='backend_usable' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='backend' type-id='ac1fa8c0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='reason' type-id='d1617432' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2816'>
        <var-decl name='gpu_problem' type-id='d1617432' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4864'>
        <var-decl name='disk_problem' type-id='d1617432' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6912'>
        <var-decl name='dir' type-id='d16c6df4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='spw_options' size-in-bits='1216' is-struct='yes' visibility='default' id='e0b95742'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='backend' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='vram' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='vram_total' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='ram' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='disk' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='dir' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='policy' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='trace' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='prefetch' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='608'>
        <var-decl name='log' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='guard' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='device' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='page' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='headroom' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='idle_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='864'>
        <var-decl name='wait_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='log_fn' type-id='a61399d6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='log_context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='policy_ops' type-id='4ea2787a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='policy_context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='group' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint32_t' type-id='f0981eec' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='spw_gpu_info' type-id='53a02ce3' id='a93dca96'/>
    <typedef-decl name='spw_log_fn' type-id='390191eb' id='a61399d6'/>
    <typedef-decl name='spw_machine_info' type-id='f70beb32' id='a9b390ef'/>
    <typedef-decl name='spw_options' type-id='e0b95742' id='2105ba8d'/>
    <typedef-decl name='spw_status' type-id='189cc243' id='62546487'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eec'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='2105ba8d' const='yes' id='9c7682dd'/>
    <pointer-type-def type-id='9c7682dd' size-in-bits='64' id='45902ad5'/>
    <qualified-type-def type-id='6026d0c5' const='yes' id='70b759f4'/>
    <pointer-type-def type-id='70b759f4' size-in-bits='64' id='4ea2787a'/>
    <pointer-type-def type-id='a93dca96' size-in-bits='64' id='a4824653'/>
    <pointer-type-def type-id='a9b390ef' size-in-bits='64' id='c6982d70'/>
    <pointer-type-def type-id='5ba33c67' size-in-bits='64' id='390191eb'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <class-decl name='spw_policy_ops' size-in-bits='576' is-struct='yes' visibility='default' id='6026d0c5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='create' type-id='fdf63ada' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='destroy' type-id='b7f9d8e6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='notice' type-id='22a5f550' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='victim' type-id='937c8e21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='next_fetch' type-id='e5d88a3d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='next_write' type-id='e5d88a3d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='spw_get_machine_info' mangled-name='spw_get_machine_info' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_get_machine_info@@SPILLWAY_0.1'>
      <parameter type-id='45902ad5'/>
      <parameter type-id='c6982d70'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_get_gpu_info' mangled-name='spw_get_gpu_info' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_get_gpu_info@@SPILLWAY_0.1'>
      <parameter type-id='8f92235e'/>
      <parameter type-id='a4824653'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-type size-in-bits='64' id='5ba33c67'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='80f4b756'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='model.c' language='LANG_C11'>
    <enum-decl name='spw_tier' id='fcdb3185'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='SPW_TIER_VRAM' value='0'/>
      <enumerator name='SPW_TIER_RAM' value='1'/>
      <enumerator name='SPW_TIER_DISK' value='2'/>
    </enum-decl>
    <class-decl name='spw_advice' size-in-bits='96' is-struct='yes' visibility='default' id='d4d40b98'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='page' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='tier' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='evict' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='spw_event' size-in-bits='512' is-struct='yes' visibility='default' id='975b21b4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='mode' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='first_page' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='page_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='block' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='block_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='lease' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='time_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='spw_model_machine' size-in-bits='448' is-struct='yes' visibility='default' id='aeb3eeab'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='link_bytes_per_s' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='disk_bytes_per_s' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='link_latency_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='disk_latency_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='on_copy' type-id='cc37b26b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='spw_need' size-in-bits='96' is-struct='yes' visibility='default' id='13989760'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tier' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='for_page' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='demand' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='spw_policy_host' size-in-bits='1024' is-struct='yes' visibility='default' id='960eba55'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='page_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='page_limit' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='fast_tier' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='prefetch' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='move_depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='budget_pages' type-id='c5bff621' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='used_pages' type-id='c5bff621' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='dead_pages' type-id='c5bff621' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='page_state' type-id='c06cae73' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='now_ns' type-id='8effc859' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='one_copy' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='spw_policy_ops' size-in-bits='576' is-struct='yes' visibility='default' id='6026d0c5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='create' type-id='fdf63ada' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='destroy' type-id='b7f9d8e6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='notice' type-id='22a5f550' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='victim' type-id='937c8e21' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='next_fetch' type-id='e5d88a3d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='next_write' type-id='e5d88a3d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <typedef-decl name='spw_advice' type-id='d4d40b98' id='d5baf3b9'/>
    <typedef-decl name='spw_event' type-id='975b21b4' id='5f07d477'/>
    <typedef-decl name='spw_lease' type-id='9c313c2d' id='40cdc7f1'/>
    <typedef-decl name='spw_model_copy_fn' type-id='a2346d86' id='cc37b26b'/>
    <typedef-decl name='spw_model_machine' type-id='aeb3eeab' id='157d0d94'/>
    <typedef-decl name='spw_need' type-id='13989760' id='e2925c15'/>
    <typedef-decl name='spw_policy_host' type-id='960eba55' id='6b53b8ea'/>
    <typedef-decl name='spw_pool' type-id='e9fedcc2' id='905f6eeb'/>
    <typedef-decl name='spw_tier' type-id='fcdb3185' id='08ad5751'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='192' id='c5bff621'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <qualified-type-def type-id='5f07d477' const='yes' id='678a5967'/>
    <pointer-type-def type-id='678a5967' size-in-bits='64' id='4bca9437'/>
    <qualified-type-def type-id='157d0d94' const='yes' id='e31a7724'/>
    <pointer-type-def type-id='e31a7724' size-in-bits='64' id='90a96b0a'/>
    <qualified-type-def type-id='e2925c15' const='yes' id='a975e225'/>
    <pointer-type-def type-id='a975e225' size-in-bits='64' id='d392dd9d'/>
    <qualified-type-def type-id='960eba55' const='yes' id='8040533a'/>
    <qualified-type-def type-id='6b53b8ea' const='yes' id='8040533b'/>
    <pointer-type-def type-id='8040533a' size-in-bits='64' id='f542c230'/>
    <pointer-type-def type-id='8040533b' size-in-bits='64' id='f542c231'/>
    <pointer-type-def type-id='d5baf3b9' size-in-bits='64' id='e43040ce'/>
    <pointer-type-def type-id='905f6eeb' size-in-bits='64' id='e642c070'/>
    <pointer-type-def type-id='e642c070' size-in-bits='64' id='d514cdae'/>
    <pointer-type-def type-id='4876e028' size-in-bits='64' id='fdf63ada'/>
    <pointer-type-def type-id='cf4b3d4f' size-in-bits='64' id='c06cae73'/>
    <pointer-type-def type-id='f252c685' size-in-bits='64' id='8effc859'/>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <pointer-type-def type-id='c5c76c9c' size-in-bits='64' id='b7f9d8e6'/>
    <pointer-type-def type-id='f1fc6836' size-in-bits='64' id='22a5f550'/>
    <pointer-type-def type-id='c1ebd615' size-in-bits='64' id='937c8e21'/>
    <pointer-type-def type-id='58e1b1b1' size-in-bits='64' id='e5d88a3d'/>
    <pointer-type-def type-id='6da2dc6c' size-in-bits='64' id='a2346d86'/>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <class-decl name='spw_pool' is-struct='yes' visibility='default' is-declaration-only='yes' id='e9fedcc2'/>
    <function-decl name='spw_model_create' mangled-name='spw_model_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_model_create@@SPILLWAY_0.1'>
      <parameter type-id='45902ad5'/>
      <parameter type-id='90a96b0a'/>
      <parameter type-id='d514cdae'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_model_launch' mangled-name='spw_model_launch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_model_launch@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='40cdc7f1'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='5d6479ae'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_model_advance' mangled-name='spw_model_advance' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_model_advance@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-type size-in-bits='64' id='4876e028'>
      <parameter type-id='f542c231'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='63e171df'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='62546487'/>
    </function-type>
    <function-type size-in-bits='64' id='f252c685'>
      <parameter type-id='f542c230'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='cf4b3d4f'>
      <parameter type-id='f542c230'/>
      <parameter type-id='8f92235e'/>
      <return type-id='8f92235e'/>
    </function-type>
    <function-type size-in-bits='64' id='c5c76c9c'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='f1fc6836'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='4bca9437'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='c1ebd615'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='d392dd9d'/>
      <parameter type-id='e43040ce'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='6da2dc6c'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='08ad5751'/>
      <parameter type-id='08ad5751'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='58e1b1b1'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='e43040ce'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='jobs.c' language='LANG_C11'>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <array-type-def dimensions='1' type-id='41d5e249' size-in-bits='1152' id='23bb4c7d'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <class-decl name='spw_job' size-in-bits='896' is-struct='yes' visibility='default' id='4f759d4f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='next' type-id='26efebda' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='id' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='group' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bus_id' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='pid' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='device' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='idle' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='stopped' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='thrashing' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='started_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='updated_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='share_bytes' type-id='c5bff621' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='stats' type-id='93d5fdca' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='spw_stats' size-in-bits='2304' is-struct='yes' visibility='default' id='9cea40d7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='backend' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='policy' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='fast_tier' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='page_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='tier' type-id='23bb4c7d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='blocks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='allocated_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1600'>
        <var-decl name='peak_allocated_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1664'>
        <var-decl name='acquires' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1728'>
        <var-decl name='hits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1792'>
        <var-decl name='misses' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='in_place' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1920'>
        <var-decl name='prefetches' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1984'>
        <var-decl name='evictions' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2048'>
        <var-decl name='stall_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2112'>
        <var-decl name='moves_pending' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2176'>
        <var-decl name='move_failures' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2240'>
        <var-decl name='vram_overhead_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='spw_tier_stats' size-in-bits='384' is-struct='yes' visibility='default' id='a5082124'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='budget_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='held_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='peak_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='free_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bytes_in' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='bytes_out' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='spw_job' type-id='4f759d4f' id='4c411a64'/>
    <typedef-decl name='spw_stats' type-id='9cea40d7' id='2b10bcf4'/>
    <typedef-decl name='spw_tier_stats' type-id='a5082124' id='41d5e249'/>
    <qualified-type-def type-id='4f759d4f' const='yes' id='28c1b4d4'/>
    <qualified-type-def type-id='4c411a64' const='yes' id='28c1b4d5'/>
    <pointer-type-def type-id='28c1b4d4' size-in-bits='64' id='26efebda'/>
    <pointer-type-def type-id='28c1b4d5' size-in-bits='64' id='26efebdb'/>
    <pointer-type-def type-id='26efebdb' size-in-bits='64' id='3bb06ad0'/>
    <qualified-type-def type-id='2b10bcf4' const='yes' id='d3125164'/>
    <pointer-type-def type-id='d3125164' size-in-bits='64' id='93d5fdca'/>
    <function-decl name='spw_jobs_list' mangled-name='spw_jobs_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_jobs_list@@SPILLWAY_0.1'>
      <parameter type-id='3bb06ad0'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_jobs_free' mangled-name='spw_jobs_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_jobs_free@@SPILLWAY_0.1'>
      <parameter type-id='26efebdb'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='spw_job_set_budget' mangled-name='spw_job_set_budget' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_job_set_budget@@SPILLWAY_0.1'>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='08ad5751'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='acquire.c' language='LANG_C11'>
    <class-decl name='spw_range' size-in-bits='256' is-struct='yes' visibility='default' id='f2a9a021'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='start' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='mode' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='spw_range' type-id='f2a9a021' id='6a170cca'/>
    <typedef-decl name='spw_stream' type-id='eaa32e2f' id='34ca75cd'/>
    <pointer-type-def type-id='40cdc7f1' size-in-bits='64' id='e412bad8'/>
    <pointer-type-def type-id='6a170cca' size-in-bits='64' id='a4056659'/>
    <function-decl name='spw_acquire' mangled-name='spw_acquire' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_acquire@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='a4056659'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='34ca75cd'/>
      <parameter type-id='e412bad8'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_lease_add' mangled-name='spw_lease_add' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_lease_add@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='40cdc7f1'/>
      <parameter type-id='a4056659'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='advice.c' language='LANG_C11'>
    <function-decl name='spw_prefetch' mangled-name='spw_prefetch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_prefetch@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='alloc.c' language='LANG_C11'>
    <function-decl name='spw_alloc' mangled-name='spw_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_alloc@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='34ca75cd'/>
      <parameter type-id='63e171df'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_malloc' mangled-name='spw_malloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_malloc@@SPILLWAY_0.1'>
      <parameter type-id='63e171df'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_lease_alloc' mangled-name='spw_lease_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_lease_alloc@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='40cdc7f1'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='63e171df'/>
      <parameter type-id='63e171df'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_free' mangled-name='spw_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_free@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='34ca75cd'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_discard' mangled-name='spw_discard' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_discard@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='check.c' language='LANG_C11'>
    <function-decl name='spw_check' mangled-name='spw_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_check@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='config.c' language='LANG_C11'>
    <pointer-type-def type-id='2105ba8d' size-in-bits='64' id='18b28fd0'/>
    <function-decl name='spw_options_set' mangled-name='spw_options_set' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_options_set@@SPILLWAY_0.1'>
      <parameter type-id='18b28fd0'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='copy.c' language='LANG_C11'>
    <typedef-decl name='__uint8_t' type-id='002ac4a6' id='c51d6389'/>
    <typedef-decl name='uint8_t' type-id='c51d6389' id='b96825af'/>
    <type-decl name='unsigned char' size-in-bits='8' id='002ac4a6'/>
    <function-decl name='spw_copy' mangled-name='spw_copy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_copy@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='34ca75cd'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_fill' mangled-name='spw_fill' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_fill@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b96825af'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='34ca75cd'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='error.c' language='LANG_C11'>
    <function-decl name='spw_version' mangled-name='spw_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_version@@SPILLWAY_0.1'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='spw_status_name' mangled-name='spw_status_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_status_name@@SPILLWAY_0.1'>
      <parameter type-id='62546487'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='spw_last_error' mangled-name='spw_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_last_error@@SPILLWAY_0.1'>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='lease.c' language='LANG_C11'>
    <function-decl name='spw_release' mangled-name='spw_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_release@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='40cdc7f1'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_lease_written' mangled-name='spw_lease_written' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_lease_written@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='40cdc7f1'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='pin.c' language='LANG_C11'>
    <function-decl name='spw_pin' mangled-name='spw_pin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_pin@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='34ca75cd'/>
      <parameter type-id='63e171df'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_unpin' mangled-name='spw_unpin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_unpin@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='34ca75cd'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='pool.c' language='LANG_C11'>
    <function-decl name='spw_pool_create' mangled-name='spw_pool_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_pool_create@@SPILLWAY_0.1'>
      <parameter type-id='45902ad5'/>
      <parameter type-id='d514cdae'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_pool_destroy' mangled-name='spw_pool_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_pool_destroy@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='spw_allow_peer' mangled-name='spw_allow_peer' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_allow_peer@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='8f92235e'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='report.c' language='LANG_C11'>
    <class-decl name='spw_block_info' size-in-bits='512' is-struct='yes' visibility='default' id='8a91711e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='block' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='id' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='tier_bytes' type-id='c5bff621' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='pinned' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='spw_block_info' type-id='8a91711e' id='9dc2928b'/>
    <pointer-type-def type-id='9dc2928b' size-in-bits='64' id='ec69b9d4'/>
    <pointer-type-def type-id='2b10bcf4' size-in-bits='64' id='2b57c5ff'/>
    <function-decl name='spw_get_stats' mangled-name='spw_get_stats' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_get_stats@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='2b57c5ff'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_get_block_info' mangled-name='spw_get_block_info' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_get_block_info@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='ec69b9d4'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='size.c' language='LANG_C11'>
    <function-decl name='spw_parse_size' mangled-name='spw_parse_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_parse_size@@SPILLWAY_0.1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='stream.c' language='LANG_C11'>
    <function-decl name='spw_stream_attach' mangled-name='spw_stream_attach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_stream_attach@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='34ca75cd'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_stream_detach' mangled-name='spw_stream_detach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_stream_detach@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='34ca75cd'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='upkeep.c' language='LANG_C11'>
    <function-decl name='spw_set_budget' mangled-name='spw_set_budget' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_set_budget@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='08ad5751'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_trim' mangled-name='spw_trim' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_trim@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='8f92235e'/>
      <return type-id='62546487'/>
    </function-decl>
    <function-decl name='spw_evict' mangled-name='spw_evict' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_evict@@SPILLWAY_0.1'>
      <parameter type-id='e642c070'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='62546487'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='registry.c' language='LANG_C11'>
    <typedef-decl name='spw_policy_ops' type-id='6026d0c5' id='5368f984'/>
    <qualified-type-def type-id='5368f984' const='yes' id='70b759f5'/>
    <pointer-type-def type-id='70b759f5' size-in-bits='64' id='4ea2787b'/>
    <function-decl name='spw_policy_builtin' mangled-name='spw_policy_builtin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='spw_policy_builtin@@SPILLWAY_0.1'>
      <parameter type-id='b59d7dce'/>
      <return type-id='4ea2787b'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
