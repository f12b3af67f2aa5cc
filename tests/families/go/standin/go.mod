module gitcode.com/JianFeeeee/homeagent-sdk

go 1.21.0
