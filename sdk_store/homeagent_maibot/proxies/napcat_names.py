"""The names of the APIs that MaiBot's NapCat adapter offers to other plugins."""

ADAPTER_ID = "maibot-team.napcat-adapter"

_GROUPS = {
    "account": """
        create_collection delete_friend fetch_custom_face get_ai_characters get_clientkey
        get_collection_list get_cookies get_friend_list get_friends_with_category get_mini_app_ark
        get_profile_like get_recent_contact get_rkey get_rkey_server get_stranger_info
        get_unidirectional_friend_list internal_ocr_image nc_get_rkey ocr_image send_like
        set_diy_online_status set_friend_add_request set_friend_remark set_qq_avatar set_qq_profile
        set_self_longnick translate_en2zh
    """,
    "action": """
        call call_data
    """,
    "file": """
        cancel_online_file clean_stream_temp_file create_flash_task create_group_file_folder
        del_group_album_media delete_group_file delete_group_folder do_group_album_comment
        download_file download_file_image_stream download_file_record_stream download_file_stream
        download_fileset get_file get_fileset_id get_fileset_info get_flash_file_list
        get_flash_file_url get_group_album_media_list get_group_file_system_info get_group_file_url
        get_group_files_by_folder get_group_root_files get_image get_online_file_msg
        get_private_file_url get_qun_album_list get_record get_share_link move_group_file
        receive_online_file refuse_online_file rename_group_file send_flash_msg send_online_file
        send_online_folder set_group_album_media_like test_download_stream trans_group_file
        upload_file_stream upload_group_file upload_image_to_qun_album upload_private_file
    """,
    "group": """
        delete_essence_msg delete_group_notice get_essence_msg_list get_group_at_all_remain
        get_group_detail_info get_group_honor_info get_group_ignore_add_request
        get_group_ignored_notifies get_group_info get_group_info_ex get_group_list
        get_group_member_info get_group_member_list get_group_notice get_group_shut_list
        get_group_system_msg get_guild_list get_guild_service_profile group_poke
        handle_quick_operation_internal send_group_msg send_group_notice send_group_sign
        set_essence_msg set_group_add_option set_group_add_request set_group_admin set_group_ban
        set_group_card set_group_kick set_group_kick_members set_group_leave set_group_name
        set_group_portrait set_group_remark set_group_robot_add_option set_group_search
        set_group_sign set_group_special_title set_group_todo set_group_whole_ban
    """,
    "message": """
        ark_share_group ark_share_peer click_inline_keyboard_button delete_msg fetch_emoji_like
        forward_friend_single_msg forward_group_single_msg friend_poke get_ai_record get_emoji_likes
        get_forward_msg get_friend_msg_history get_group_msg_history get_msg mark_all_as_read
        mark_group_msg_as_read mark_msg_as_read mark_private_msg_as_read send_ark_share
        send_forward_msg send_group_ai_record send_group_ark_share send_group_forward_msg send_msg
        send_poke send_private_forward_msg send_private_msg set_msg_emoji_like
    """,
    "system": """
        bot_exit can_send_image can_send_record check_url_safely clean_cache get_credentials
        get_csrf_token get_doubt_friends_add_request get_login_info get_model_show
        get_online_clients get_robot_uin_range get_status get_version_info nc_get_packet_status
        nc_get_user_status send_packet set_doubt_friends_add_request set_input_status set_model_show
        set_online_status set_restart unknown_action
    """,
}
API_NAMES = [
    f"adapter.napcat.{group}.{name}" for group, names in _GROUPS.items() for name in names.split()
]
